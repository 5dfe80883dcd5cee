"""The Results page: accuracy, training, mistakes, and what made them."""

from pathlib import Path
from typing import NamedTuple

from shrike_avqa.pipeline.data.cards import AnswerModelCard, Timing
from shrike_avqa.pipeline.report.curves import draw_curves, draw_reliability
from shrike_avqa.pipeline.report.grading import Confusion, Graded, confusions
from shrike_avqa.pipeline.report.pages import write_page
from shrike_avqa.pipeline.scoring.accuracy import OVERALL
from shrike_avqa.pipeline.scoring.evaluation import Details, SplitDetails
from shrike_avqa.pipeline.scoring.paper import TABLE_1, differences_from_paper, is_music_avqa_test
from shrike_avqa.pipeline.work.display import Table
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.settings import Settings
from shrike_avqa.record import read_record

CONFUSIONS = 8


class SplitResults(NamedTuple):
    """One split's part of the page."""

    name: str
    details: SplitDetails
    paper: dict[str, float]  # empty, unless this is the split that the paper's figures are of
    confusions: list[Confusion]
    reliability: str | None  # its figure's file


def write_results(
    workspace: Workspace,
    details: Details,
    card: AnswerModelCard,
    graded: dict[str, list[Graded]],
    folder: Path,
) -> None:
    """Write index.html and its figures."""
    splits: list[SplitResults] = []
    for name, answers in graded.items():
        split = details.splits[name]
        comparable = is_music_avqa_test(split.groups) and not details.generated
        paper = TABLE_1 if comparable else {}
        figure = draw_reliability(split.reliability, folder / f"reliability_{len(splits)}.svg")
        splits.append(SplitResults(name, split, paper, confusions(answers, CONFUSIONS), figure))
    settings = _as_trained(workspace.settings, card)
    # Only these are shown: the annotator's address and command may hold a secret.
    sections = {"clip", "features", "model", "train_answer"}
    write_page(
        folder / "index.html",
        "results.html",
        origin=details.origin,
        overall=OVERALL,
        splits=splits,
        curves=draw_curves(card, folder),
        card=card,
        differences=Table(
            "Where the settings differ from the paper's",
            ("Setting", "Paper", "Here"),
            differences_from_paper(settings),
            labels=3,
        ),
        settings=settings.model_dump(
            include=sections | {"train_graph"} if card.decoder else sections
        ),
        throughput=_throughput(workspace),
    )


def _as_trained(settings: Settings, card: AnswerModelCard) -> Settings:
    """params.yaml may have been edited since the model was trained, so the card prevails."""
    by = card.decoder.annotators if card.decoder else []
    trained = {
        "clip": settings.clip.model_copy(update=dict(card.sampling)),
        "annotate": settings.annotate.model_copy(update={"model": by[0].model} if by else {}),
        "features": card.features,
        "model": card.model,
        "train_graph": card.decoder.settings if card.decoder else settings.train_graph,
        "train_answer": card.settings,
    }
    return settings.model_copy(update=trained)


def _throughput(workspace: Workspace) -> Table:
    rows = []
    for stage in workspace.stages:
        if (path := workspace.private("timings", f"{stage}.json")).exists():
            timing = read_record(Timing, path)
            rows += [
                (stage, f"{n:,} {unit}", f"{timing.seconds:,.1f}", f"{n / timing.seconds:,.2f}")
                for unit, n in timing.finished.items()
            ]
    note = (
        "Each stage's last run that had work to do, start-up included, on the machine that built "
        "this report."
    )
    return Table("Throughput", ("Stage", "Work", "Seconds", "Per second"), rows, note, labels=2)
