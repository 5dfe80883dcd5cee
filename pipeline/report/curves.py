"""The report's figures: training curves, and the reliability of the answers' confidence."""

from pathlib import Path
from typing import Any, NamedTuple

from matplotlib import rc_context
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from shrike_avqa.pipeline.data.cards import AnswerModelCard, TrainingRun
from shrike_avqa.pipeline.scoring.calibration import Bin

_LOSSES = {"train_loss": "training", "val_loss": "validation"}
_MATCHES = {"precision": "precision", "recall": "recall"}
_COLOURS = {
    "training": "#2b5fc7",
    "validation": "#d9730d",
    "precision": "#16805a",
    "recall": "#7a4fc4",
}
_GREY = "#5d6675"
_STYLE: dict[Any, Any] = {
    "svg.fonttype": "none",
    "svg.hashsalt": "shrike",  # Without one, each run writes other ids and DVC sees a change.
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#c9ced6",
    "axes.labelcolor": _GREY,
    "xtick.color": _GREY,
    "ytick.color": _GREY,
    "legend.frameon": False,
}


class Curve(NamedTuple):
    """One figure, and its file within the report."""

    title: str
    file: str


def draw_curves(card: AnswerModelCard, folder: Path) -> list[Curve]:
    """A figure for each thing that was measured; without a validation split, that is the loss."""
    graph_run = card.decoder.run if card.decoder else None
    panels = {
        "graph_loss": ("Scene graphs: loss", graph_run, _LOSSES),
        "graph_match": ("Scene graphs: validation (%)", graph_run, _MATCHES),
        "answer_loss": ("Answers: loss", card.run, _LOSSES),
        "answer_accuracy": ("Answers: accuracy (%)", card.run, {"accuracy": "validation"}),
    }
    curves = []
    for name, (title, run, lines) in panels.items():
        if run and (measured := {key: lines[key] for key in lines if key in run.history[0]}):
            curves.append(Curve(title, f"{name}.svg"))
            _draw(run, measured, folder / curves[-1].file)
    return curves


@rc_context(_STYLE)
def _draw(run: TrainingRun, lines: dict[str, str], path: Path) -> None:
    figure = Figure(figsize=(3.0, 2.2))
    axes = figure.add_axes((0.17, 0.19, 0.8, 0.68))
    epochs = range(1, len(run.history) + 1)
    for key, label in lines.items():
        values, colour = [epoch[key] for epoch in run.history], _COLOURS[label]
        axes.plot(epochs, values, "-o", color=colour, label=label, markevery=[run.best_epoch], ms=5)
    axes.set_xlabel("epoch")
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    axes.grid(axis="y", color="#eceef2")
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, borderaxespad=0, handlelength=1)
    figure.savefig(path, metadata={"Date": None}, transparent=True)


@rc_context(_STYLE)
def draw_reliability(bins: list[Bin], path: Path) -> str | None:
    """The file's name; None if there were no answers."""
    if not bins:
        return None
    figure = Figure(figsize=(3.0, 2.6))
    axes = figure.add_axes((0.19, 0.17, 0.76, 0.79))
    claimed, right, counts = zip(*bins, strict=True)
    axes.plot((0, 100), (0, 100), "--", color=_GREY, linewidth=0.8)
    sizes = [6 + 400 * count / sum(counts) for count in counts]
    axes.scatter(claimed, right, sizes, _COLOURS["training"], clip_on=False)
    axes.set(xlabel="confidence (%)", ylabel="right (%)", xlim=(0, 100), ylim=(0, 100))
    figure.savefig(path, metadata={"Date": None}, transparent=True)
    return path.name
