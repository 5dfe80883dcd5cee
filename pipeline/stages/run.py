"""Run one stage: alone in its workspace, from empty outputs, and as a flow where Prefect is set."""

import importlib
import os
import shutil
import time
from collections.abc import Callable

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.locks import exclusively
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.terminal import status
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import Record, write_record

# Each stage, in order, and the folders under artifacts/ that it writes.
STAGES = {
    "link_code": (),
    "clip": ("clips",),
    "annotate": ("annotations",),
    "extract": ("features",),
    "encode_questions": ("questions",),
    "train_graph": ("graph_model", "curves/train_graph"),
    "train_answer": ("answer_model", "curves/train_answer"),
    "evaluate": ("evaluation",),
    "report": ("report",),
    # Only the studies' workspace has these two.
    "answer_directly": ("direct",),
    "localise_events": ("events", "curves/event_graph", "curves/localise_events"),
}


class Timing(Record):
    """How long a stage took on this machine, and how many of each unit it worked on."""

    seconds: float
    finished: dict[str, int]


def run_stage(name: str, workspace: Workspace) -> None:
    """What `shrike run` does."""
    if name not in STAGES:
        raise InputError(f"There is no stage {name!r}. The stages are {', '.join(STAGES)}.")
    if name == "link_code":
        return  # Opening the workspace did it.
    os.chdir(workspace.root)  # Relative paths in the settings start here.
    # Killing dvc leaves its stage running, beside the one that the next `dvc repro` starts.
    with exclusively(workspace.private / "lock", "another stage in this workspace", status.print):
        if os.environ.get("PREFECT_API_URL"):
            from shrike_avqa.pipeline.orchestration.stage_flow import run_as_flow

            run_as_flow(name, lambda monitor: _run(name, workspace, monitor))
        else:
            _run(name, workspace, Monitor())


def _run(name: str, workspace: Workspace, monitor: Monitor) -> None:
    start = time.monotonic()
    for folder in map(workspace.artifact, STAGES[name]):
        folder.mkdir(parents=True, exist_ok=True)
        for path in folder.iterdir():
            if path.is_dir():
                shutil.rmtree(path)
            elif path.name != ".gitignore":  # It is DVC's, for the outputs inside the folder.
                path.unlink()
    stage: Callable[[Workspace, Monitor], None]
    stage = importlib.import_module(f"shrike_avqa.pipeline.stages.{name}").run
    stage(workspace, monitor)
    if monitor.finished:  # A run that only copied from the cache says nothing about speed.
        timing = Timing(seconds=time.monotonic() - start, finished=monitor.finished)
        (workspace.private / "timings").mkdir(exist_ok=True)
        write_record(timing, workspace.private / "timings" / f"{name}.json")
