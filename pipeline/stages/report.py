"""Stage `report`: the pages that people look at."""

from shrike_avqa.pipeline.data.graphs import Graphs
from shrike_avqa.pipeline.fitting.networks import load_latest
from shrike_avqa.pipeline.report.annotations import write_annotations
from shrike_avqa.pipeline.report.answers import explain_examples, write_cases
from shrike_avqa.pipeline.report.catalogue import VideoIndex
from shrike_avqa.pipeline.report.grading import draw_examples, read_graded
from shrike_avqa.pipeline.report.results import write_results
from shrike_avqa.pipeline.scoring.evaluation import DETAILS_FILE, Details
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import read_record

EXAMPLES = 18  # a right and a wrong answer for each of MUSIC-AVQA's nine types


def run(workspace: Workspace, display: Display, _: Executor) -> None:
    """Write report/. It opens from disk, wherever it is copied to."""
    folder = workspace.artifact("report")
    details = read_record(Details, workspace.made("evaluate", "evaluation", DETAILS_FILE))
    model = load_latest(workspace)
    index, graded = VideoIndex(workspace), read_graded(workspace, details)
    write_results(workspace, details, model.card, graded, folder)

    examples = draw_examples(graded, EXAMPLES)
    cases, reels = explain_examples(workspace, model, index, examples, display)
    write_cases(folder / "answers.html", "answers.html", cases, reels, origin=details.origin)

    linked = [reel.video for reel in reels]
    write_annotations(Graphs(workspace), index, linked, details.origin, folder)
    display.say(f"The report is at {(folder / 'index.html').as_uri()}")
