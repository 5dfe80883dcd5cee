"""Run a study's variants as DVC experiments, in a workspace of their own beside the user's."""

import json
import os
import shutil
from pathlib import Path
from typing import Any
from uuid import uuid4

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.questions import write_questions
from shrike_avqa.pipeline.data.splits import read_splits, seeded_order
from shrike_avqa.pipeline.data.videos import Ids, Labelled, find_videos, video_id
from shrike_avqa.pipeline.stages.stamp import stamp_of
from shrike_avqa.pipeline.study.catalogue import Choices, find_study
from shrike_avqa.pipeline.study.results import Metrics, StudyResult, lines_of, plot, table
from shrike_avqa.pipeline.work.cache import exclusively, make_key
from shrike_avqa.pipeline.work.display import Terminal
from shrike_avqa.pipeline.workspace.create import complete_workspace, start_dvc
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.settings import (
    TEMPLATE,
    load_settings,
    read_yaml,
    write_params,
    write_yaml,
)
from shrike_avqa.record import write_record


def run_study(workspace: Workspace, name: str, choices: Choices, seeds: int, subset: int) -> None:
    """Write studies/<name>/results.json and plot.png, and print the table."""
    os.chdir(workspace.root)  # Relative paths in the settings start here.
    study, display = find_study(name, choices, workspace), Terminal()
    for variant in study.variants:  # A mistake in the last one is told before the first runs.
        load_settings(workspace.root / "params.yaml", variant.changes)

    # Seed by seed, so that the variants of one seed share its decoder. Only training has a seed.
    plan = [
        (seed, place)
        for seed in range(seeds)
        for place, variant in enumerate(study.variants)
        if not seed or variant.stage not in ("answer_directly", "read_graphs")
    ]
    runs: list[list[Metrics]] = [[] for _ in study.variants]
    folder = workspace.root / "studies" / name
    with exclusively(workspace.private("study.lock"), "another study here", display.say):
        display.say(f"Each run's own output goes to {folder.with_name('last-run.log')}")
        root = _make_copy(workspace)
        for done, (seed, place) in enumerate(plan, 1):
            variant = study.variants[place]
            display.say(f"Run {done} of {len(plan)}: {variant.label}, seed {seed}")
            changes = {**variant.changes, "train_graph.seed": seed, "train_answer.seed": seed}
            if variant.subset:
                changes |= write_subset(workspace, subset, root / "data" / "subset")
            write_params(workspace.root / "params.yaml", changes, root / "params.yaml")
            runs[place].append(_metrics(Workspace.open(root), variant.stage))

    videos = find_videos(workspace.videos).videos
    result = StudyResult(
        title=study.title,
        seeds=max(map(len, runs)),
        **Labelled.label_of(videos),
        lines=[line for pair in zip(study.variants, runs, strict=True) for line in lines_of(*pair)],
    )
    folder.mkdir(exist_ok=True)
    write_record(result, folder / "results.json")
    plot(result, study, folder / "plot.png")
    display.table(table(result))
    display.say(f"Wrote results.json and plot.png in {folder}")


def _make_copy(workspace: Workspace) -> Path:
    """It reads the user's videos, questions, corrections and network where they lie."""
    root, graph = workspace.root / "studies" / "workspace", read_yaml(TEMPLATE / "dvc.yaml", "")
    graph["stages"].update(read_yaml(Path(__file__).with_name("stages.yaml"), "stages.yaml"))
    added = workspace.stages["train_answer"].added  # for the user's own network
    graph["stages"]["train_answer"]["deps"].extend(str(workspace.root / name) for name in added)
    write_yaml(graph, root / "dvc.yaml")
    shutil.copy(workspace.root / "params.yaml", root)
    return complete_workspace(root).root


def _metrics(copy: Workspace, stage: str) -> Metrics:
    """A run is kept under the name of its stamps, which stand for its settings, data and code.

    So a study goes on where it was stopped, and studies share the runs that they have in common.
    """

    def name_now() -> str:
        return make_key(stage, [stamp_of(copy, other) for other in copy.stages])[:16]

    name = name_now()
    kept, log = copy.root.with_name("runs") / name, copy.root.with_name("last-run.log")
    if not kept.exists():
        # A run that was killed may have taken the bare name.
        arguments = ["exp", "run", "--name", f"{name}-{uuid4().hex[:4]}", stage]
        with log.open("wb") as output:
            failed = start_dvc(copy.root, arguments, output, {}, apart=False).wait()
        if failed:
            ending = "\n".join(log.read_text(errors="replace").strip().splitlines()[-20:])
            raise InputError(f"A run failed; the finished ones are kept. {log} ends:\n{ending}")
        if name != name_now():
            raise InputError("The data or the code changed in mid-study. Run the study again.")
        partial, metrics = kept.with_suffix(".partial"), copy.root / copy.stages[stage].outputs[-1]
        shutil.rmtree(partial, ignore_errors=True)
        shutil.copytree(metrics.parent, partial)
        shutil.copy(copy.root / "params.yaml", partial)
        partial.rename(kept)
    found: Metrics = json.loads((kept / "metrics.json").read_bytes())
    return found


def write_subset(workspace: Workspace, size: int, folder: Path) -> dict[str, Any]:
    """Link `size` videos and write their questions under `folder`; return the settings for them."""
    (videos, refused), splits = find_videos(workspace.videos), read_splits(workspace)
    known = Ids(videos, map(video_id, refused))
    asked = {id for split in splits.values() for q in split if (id := known.find(q.video_id))}
    chosen = set(seeded_order(asked)[:size])

    shutil.rmtree(folder, ignore_errors=True)
    for part in ("videos", "questions"):
        (folder / part).mkdir(parents=True)
    for id in chosen:
        (folder / "videos" / videos[id].name).symlink_to(videos[id])
    for name, split in splits.items():
        kept = [
            q
            for q in split
            if {known.find(q.video_id), known.find(q.sound_id or q.video_id)} <= chosen
        ]
        if not kept:
            raise InputError(
                f"No {name} question is about the {size} chosen videos. Raise --subset."
            )
        write_questions(kept, folder / "questions" / f"{name}.jsonl")
    return {
        "data.videos": str(folder / "videos"),
        "data.questions": str(folder / "questions"),
        "data.split": "files",
        "data.train": "train",
        "data.val": "val" if "val" in splits else None,
        "data.tests": {name: name for name in splits if name not in ("train", "val")},
    }
