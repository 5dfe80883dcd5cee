"""A stage whose items say what to do: `python -m ...toy [KEY=VALUE]... ITEM...` in any folder.

`starts`, `loads` and `computed` gain a line for each start of the stage, load of the "model" and
computed item. An item `wait*` is held until the file `go` exists.
"""

import os
import sys
from functools import cached_property
from pathlib import Path

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.cli.main import main as entry_point
from shrike_avqa.pipeline.orchestration.dispatch import dispatch
from shrike_avqa.pipeline.work.display import Table
from shrike_avqa.pipeline.work.task import VideoTask
from tests.workspaces import default_settings, wait_until

COMMAND = (sys.executable, "-c", f"from {__name__} import main; main()")


def note(name: str, text: object) -> None:
    with Path(name).open("a") as file:
        file.write(f"{text}\n")


def notes(folder: Path, name: str) -> list[str]:
    return (folder / name).read_text().splitlines() if (folder / name).exists() else []


class ToyTask(VideoTask):
    name = "toy"

    @property
    def needs(self):
        return os.environ.get("TOY_NEEDS", "core")

    def identity(self):
        return 1

    @cached_property
    def model(self):
        note("loads", os.getpid())
        return str.encode

    def compute(self, items):
        for item in items:
            model = self.model
            note("begun", item.id)
            if item.id.startswith("wait"):
                wait_until(Path("go").exists)
            if item.id == "refused":
                raise InputError(f"The key {os.environ['SHRIKE_API_KEY']} is wrong.")
            if item.id == "broken" or (
                item.id == "flaky" and notes(Path(), "begun").count("flaky") == 1
            ):
                raise ValueError(f"a fault near {os.environ['SHRIKE_API_KEY']}")
            note("computed", item.id)
            yield model(item.id)


def main() -> None:
    from shrike_avqa.pipeline.work.executor import process
    from shrike_avqa.pipeline.workspace.settings import parse_assignments

    changes = parse_assignments([word for word in sys.argv[1:] if "=" in word])
    task = ToyTask(run=default_settings(**{"run.workers": 2, **changes}).run)
    items = task.items([(id, Path.cwd(), id) for id in sys.argv[1:] if "=" not in id])
    Path(".shrike").mkdir(exist_ok=True)

    def stage(display, executor):
        note("starts", os.getpid())
        done = process(task, items, lambda item, _: note("published", item.id), display, executor)
        display.say(done.summary)
        display.table(Table("Results: *all*", ("Video", "Score"), [("<b>a</b>\x1b", "1")]))

    entry_point(lambda: dispatch("toy", stage, Path.cwd()))
