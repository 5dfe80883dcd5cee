"""Commands that make a workspace, and run its stages, studies and deployment."""

import shlex
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.cli.opening import UPGRADED, open_here, say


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
    solos: Annotated[
        Path | None,
        Option(
            exists=True,
            file_okay=False,
            metavar="FOLDER",
            help="Compose ensembles, with questions, from FOLDER/<instrument>/<performer>.mp4.",
        ),
    ] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="Change a setting.")
    ] = None,
    demo_videos: Annotated[
        int, Option(min=3, help="How many videos `demo` or --solos makes.")
    ] = 300,
    demo_seed: Annotated[int, Option(min=0, help="The generator's seed.")] = 0,
) -> None:
    """Make a workspace. Given one that exists, add only what it lacks."""
    from shrike_avqa.pipeline.work.display import Terminal
    from shrike_avqa.pipeline.workspace.create import complete_workspace, create_workspace
    from shrike_avqa.pipeline.workspace.paths import Workspace, find_root
    from shrike_avqa.pipeline.workspace.settings import parse_assignments, preset_changes
    from shrike_avqa.pipeline.workspace.upgrade import add_new_settings, upgrade

    if (
        not (preset or videos or questions or solos or changes)
        and find_root(folder) == folder.resolve()
    ):
        if upgrade(complete_workspace(folder)):
            say(UPGRADED)
        add_new_settings(folder / "params.yaml")
        say(f"The workspace {folder} is complete.")
        return
    settings, own = preset_changes(preset or ["paper"]), parse_assignments(changes or [])
    if own.get("features.imported"):  # They hold neither, whatever the preset would like.
        settings |= {"model.token_geometry": False, "model.loudness": False}
    settings |= own
    for key, path in (("data.videos", videos), ("data.questions", questions)):
        if path and folder.resolve().is_relative_to(path.resolve()):
            raise InputError(
                f"Make the workspace outside {path}, or its outputs would be read as input."
            )
        if path:
            settings[key] = str(path.absolute())
    brings_data = bool({"data.videos", "data.questions"} & settings.keys())
    if solos and brings_data:
        raise InputError("--solos makes the videos and the questions. Leave out your own.")
    generates = solos or ("demo" in (preset or ()) and not brings_data)

    def fill(workspace: Workspace) -> None:
        from shrike_avqa.pipeline.synthesis.generate import generate

        generate(workspace, solos, demo_videos, demo_seed, Terminal())

    workspace = create_workspace(folder, settings, fill if generates else None)
    say(f"Made the workspace {folder}.")
    if not generates and not videos:
        say(f"Put videos in {workspace.videos}.")
    if not generates and not questions:
        say(f"Put question files in {workspace.question_files}.")
    say(f"Next: cd {shlex.quote(str(folder))} && dvc repro")


def run(stage: Annotated[str, Argument(help="A stage of dvc.yaml.")]) -> None:
    """Run one stage. `dvc repro` calls this, and records the result."""
    from shrike_avqa.pipeline.orchestration.dispatch import dispatch
    from shrike_avqa.pipeline.stages.runner import run_stage

    workspace = open_here()
    if stage != "link_code":  # It begins the dvc.yaml of release 0.1.0, which is now upgraded.
        dispatch(stage, partial(run_stage, stage, workspace), workspace.home)


def check() -> None:
    """Check the data, weights, server and disk, before hours are spent."""
    from shrike_avqa.pipeline.check.readiness import findings
    from shrike_avqa.pipeline.work.display import counted, printable
    from shrike_avqa.pipeline.work.display import results as console

    faults = 0
    for subject, good, text in findings(open_here()):
        faults += not good
        console.print(
            f"{'ok ' if good else 'BAD'}  {subject:11}", style="green" if good else "red", end=" "
        )
        console.print(printable(text).replace("\n", "\n" + " " * 17), soft_wrap=True)
    if faults:
        raise InputError(f"{counted(faults, 'check')} failed.")


def results() -> None:
    """Print the latest evaluation again, and where its report is."""
    from shrike_avqa.pipeline.scoring.evaluation import DETAILS_FILE, Details
    from shrike_avqa.pipeline.work.display import Terminal
    from shrike_avqa.record import read_record

    workspace = open_here()
    read_record(Details, workspace.made("evaluate", "evaluation", DETAILS_FILE)).show(Terminal())
    if (page := workspace.artifact("report", "index.html")).exists():
        say(f"The report: {page.as_uri()}")


def study(
    name: Annotated[
        str,
        Argument(help="table2, table3, table4, table7, figure5, figure6, ave, controls or plus."),
    ],
    seeds: Annotated[int, Option(min=1, help="How many seeds each variant is trained with.")] = 3,
    value: Annotated[
        list[int] | None, Option(min=1, help="figure5, figure6: a number to try. Repeat it.")
    ] = None,
    annotator: Annotated[
        list[str] | None,
        Option(help='table4: another annotator, as "{backend: server, model: NAME}". Repeat it.'),
    ] = None,
    subset: Annotated[
        int | None,
        Option(min=2, help="table4: how many videos; 2000, or untrained 60."),
    ] = None,
    untrained: Annotated[
        bool, Option("--untrained", help="table4: read the answers off each annotator's graphs.")
    ] = False,
) -> None:
    """Run one of the paper's experiments. If stopped, it goes on where it was."""
    from shrike_avqa.pipeline.study.catalogue import Choices
    from shrike_avqa.pipeline.study.experiments import run_study
    from shrike_avqa.pipeline.workspace.settings import read_yaml

    annotators = [read_yaml(text, "--annotator") for text in annotator or ()]
    if not all(isinstance(changes, dict) for changes in annotators):
        raise InputError(
            '--annotator takes settings of `annotate`, as "{backend: server, model: NAME}".'
        )
    choices = Choices(value or (), annotators, untrained)
    run_study(open_here(), name, choices, seeds, subset or (60 if untrained else 2000))


def serve(
    cron: Annotated[
        str | None, Option(metavar="SCHEDULE", help="Also run at these times, such as '0 2 * * *'.")
    ] = None,
    interval: Annotated[
        int | None, Option(metavar="SECONDS", min=1, help="Also run this often.")
    ] = None,
    timezone: Annotated[str, Option(metavar="NAME", help="The time zone of --cron.")] = "UTC",
) -> None:
    """Serve the Prefect deployment shrike/reproduce for this workspace."""
    from shrike_avqa.pipeline.orchestration.deployment import make_schedule, serve_workspace

    serve_workspace(open_here(), make_schedule(cron, interval, timezone))
