"""Run a study from its first variant to its table."""

import os

from shrike_avqa.pipeline.data.videos import find_videos
from shrike_avqa.pipeline.demo.naming import is_generated
from shrike_avqa.pipeline.locks import exclusively
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.study.catalogue import Choices, find_study
from shrike_avqa.pipeline.study.laboratory import Laboratory, Metrics
from shrike_avqa.pipeline.study.results import StudyResult, lines_of, plot, sheet
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import write_record


def conduct(workspace: Workspace, name: str, choices: Choices, seeds: int, subset: int) -> None:
    """Write studies/<name>/results.json and plot.png, and print the table."""
    os.chdir(workspace.root)  # Relative paths in the settings start here.
    study, monitor = find_study(name, choices, workspace), Monitor()
    laboratory = Laboratory(workspace, subset)
    for variant in study.variants:
        laboratory.changes(
            variant, 0
        )  # A mistake in the last variant is told before the first runs.

    # Seed by seed, so that the variants of one seed share its decoder. Direct answers have no seed.
    plan = [
        (seed, place)
        for seed in range(seeds)
        for place, variant in enumerate(study.variants)
        if not seed or variant.stage != "answer_directly"
    ]
    runs: list[list[Metrics]] = [[] for _ in study.variants]
    with exclusively(workspace.private / "study.lock", "another study here", monitor.say):
        monitor.say(f"Each run's own output goes to {laboratory.folder / 'last-run.log'}")
        for done, (seed, place) in enumerate(plan, 1):
            monitor.say(f"Run {done} of {len(plan)}: {study.variants[place].label}, seed {seed}")
            runs[place].append(laboratory.run(study.variants[place], seed))

    videos = find_videos(workspace.videos).videos
    result = StudyResult(
        title=study.title,
        seeds=seeds,
        generated=bool(videos) and all(map(is_generated, videos)),
        lines=[line for pair in zip(study.variants, runs, strict=True) for line in lines_of(*pair)],
    )
    folder = laboratory.folder / name
    folder.mkdir(exist_ok=True)
    write_record(result, folder / "results.json")
    plot(result, study, folder / "plot.png")
    monitor.table(sheet(result))
    monitor.say(f"Wrote results.json and plot.png in {folder}")
