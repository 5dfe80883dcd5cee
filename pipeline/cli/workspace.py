"""Commands that make a workspace and run its stages."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shrike_avqa.errors import InputError


def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    preset: Annotated[
        list[str] | None,
        Option(
            metavar="NAME", help="paper (the default), laptop, demo or plus. Repeat to combine."
        ),
    ] = None,
    videos: Annotated[
        Path | None, Option(exists=True, file_okay=False, help="Your videos, read where they lie.")
    ] = None,
    questions: Annotated[
        Path | None, Option(exists=True, help="Your question file, or a folder of them.")
    ] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")
    ] = None,
    demo_videos: Annotated[int, Option(min=3, help="How many videos `demo` generates.")] = 300,
    demo_seed: Annotated[int, Option(min=0, help="The generator's seed.")] = 0,
) -> None:
    """Make a workspace. Given one that exists, add only what it lacks."""
    from shrike_avqa.pipeline.monitor import Monitor
    from shrike_avqa.pipeline.settings import parse_assignments
    from shrike_avqa.pipeline.workspace.create import (
        complete_workspace,
        create_workspace,
        preset_changes,
    )
    from shrike_avqa.pipeline.workspace.paths import Workspace, find_root

    monitor = Monitor()
    if not (preset or videos or questions or changes) and find_root(folder) == folder.resolve():
        complete_workspace(folder)
        monitor.say(f"The workspace {folder} is complete.")
        return
    settings = preset_changes(preset or ["paper"]) | parse_assignments(changes or [])
    for key, path in (("data.videos", videos), ("data.questions", questions)):
        if path and folder.resolve().is_relative_to(path.resolve()):
            raise InputError(
                f"Make the workspace outside {path}, or its outputs would be read as input."
            )
        if path:
            settings[key] = str(path.absolute())
    generates = "demo" in (preset or ()) and not {"data.videos", "data.questions"} & settings.keys()

    def fill(workspace: Workspace) -> None:
        from shrike_avqa.pipeline.demo.generate import generate

        with monitor.progress("generate", demo_videos, "videos") as advance:
            generate(workspace, demo_videos, demo_seed, advance)

    workspace = create_workspace(folder, settings, fill if generates else None)
    monitor.say(f"Made the workspace {folder}.")
    if not generates and not videos:
        monitor.say(f"Put videos in {workspace.videos}.")
    if not generates and not questions:
        monitor.say(f"Put question files in {workspace.question_files}.")
    monitor.say(f"Next: cd {shlex.quote(str(folder))} && dvc repro")


def run(stage: Annotated[str, Argument(help="A stage of dvc.yaml.")]) -> None:
    """Run one stage. `dvc repro` calls this, and records the result."""
    from shrike_avqa.pipeline.stages.run import run_stage
    from shrike_avqa.pipeline.workspace.paths import Workspace

    run_stage(stage, Workspace.open())


def check() -> None:
    """Check the data, weights, server and disk, before hours are spent."""
    from shrike_avqa.pipeline import terminal
    from shrike_avqa.pipeline.inspection.readiness import findings
    from shrike_avqa.pipeline.terminal import counted, printable
    from shrike_avqa.pipeline.workspace.paths import Workspace

    faults = 0
    for subject, good, text in findings(Workspace.open()):
        faults += not good
        terminal.results.print(
            f"{'ok ' if good else 'BAD'}  {subject:11}", style="green" if good else "red", end=" "
        )
        terminal.results.print(printable(text).replace("\n", "\n" + " " * 17), soft_wrap=True)
    if faults:
        raise InputError(f"{counted(faults, 'check')} failed.")


def results() -> None:
    """Print the latest evaluation again, and where its report is."""
    from shrike_avqa.pipeline.monitor import Monitor
    from shrike_avqa.pipeline.scoring.evaluation import DETAILS_FILE, Details
    from shrike_avqa.pipeline.workspace.paths import Workspace
    from shrike_avqa.record import read_record

    workspace, monitor = Workspace.open(), Monitor()
    read_record(Details, workspace.made("evaluate", "evaluation", DETAILS_FILE)).show(monitor)
    if (page := workspace.artifact("report", "index.html")).exists():
        monitor.say(f"The report: {page.as_uri()}")
