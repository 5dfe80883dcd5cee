"""Stage `report`: the pages that people look at."""

from shrike_avqa.pipeline.data.graphs import Graphs
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.report.annotations import write_annotations
from shrike_avqa.pipeline.report.answers import write_cases
from shrike_avqa.pipeline.report.examples import explain_examples
from shrike_avqa.pipeline.report.library import Library
from shrike_avqa.pipeline.report.marked import draw_examples, read_marked
from shrike_avqa.pipeline.report.results import write_results
from shrike_avqa.pipeline.scoring.evaluation import DETAILS_FILE, Details
from shrike_avqa.pipeline.training.networks import load_model
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import read_record

EXAMPLES = 18  # a right and a wrong answer for each of MUSIC-AVQA's nine types


def run(workspace: Workspace, monitor: Monitor) -> None:
    """Write report/. It opens from disk, wherever it is copied to."""
    folder = workspace.artifact("report")
    details = read_record(Details, workspace.made("evaluate", "evaluation", DETAILS_FILE))
    model = load_model(workspace.made("train_answer", "answer_model"), workspace.settings.run)
    library, marked = Library(workspace), read_marked(workspace, details)
    write_results(workspace, details, model.card, marked, folder)

    examples = draw_examples(marked, EXAMPLES)
    cases, reels = explain_examples(workspace, model, library, examples, monitor)
    write_cases(folder / "answers.html", "answers.html", cases, reels, generated=details.generated)

    linked = [reel.video for reel in reels]
    write_annotations(Graphs(workspace), library, linked, details.generated, folder)
    monitor.say(f"The report is at {(folder / 'index.html').as_uri()}")
