"""Run one stage: alone in its workspace, from empty outputs, and under the stamp that is true."""

import importlib
import shutil
import time
from contextlib import chdir
from pathlib import Path

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.cards import Timing
from shrike_avqa.pipeline.stages.stamp import stamp_of, write_stamp
from shrike_avqa.pipeline.work.cache import exclusively
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.upgrade import IMPORT_PENDING
from shrike_avqa.record import write_record


def run_stage(name: str, workspace: Workspace, display: Display, executor: Executor) -> None:
    """Raises if the stage's inputs change meanwhile, since DVC would record the new ones."""
    if name not in workspace.stages:
        stages = ", ".join(workspace.stages)
        raise InputError(f"There is no stage {name!r}. The stages are {stages}.")
    # Killing dvc leaves its stage running, beside the one that the next `dvc repro` starts.
    alone = exclusively(workspace.private("lock"), "another stage in this workspace", display.say)
    with alone, chdir(workspace.home):
        if workspace.private(IMPORT_PENDING).exists():
            from shrike_avqa.pipeline.tasks.importing import import_artifacts

            display.say("Putting what the work cache lacks of the artifacts back into it, once.")
            import_artifacts(workspace, display)
            workspace.private(IMPORT_PENDING).unlink()
        start = time.monotonic()
        # The stamp may be hours old, or `dvc repro --downstream` may have passed it over.
        stamp = {} if name == "stamp" else write_stamp(workspace, name)
        for output in workspace.stages[name].outputs:
            if output.startswith("artifacts/"):
                _empty(workspace.root / output)
        importlib.import_module(f"{__package__}.{name}").run(workspace, display, executor)

        now = stamp and stamp_of(Workspace.open(workspace.root), name)
        if changed := [part for part in stamp if stamp[part] != now[part]]:
            raise InputError(
                f"{name} is not done, because its {' and '.join(changed)} changed while it ran. "
                "Run `dvc repro` again. The finished work is kept."
            )
        if display.finished:  # A run that only copied from the cache says nothing about speed.
            timing = Timing(seconds=time.monotonic() - start, finished=display.finished)
            write_record(timing, workspace.private("timings", f"{name}.json"))


def _empty(output: Path) -> None:
    if output.suffix:
        output.unlink(missing_ok=True)
    else:
        shutil.rmtree(output, ignore_errors=True)
    (output.parent if output.suffix else output).mkdir(parents=True, exist_ok=True)
