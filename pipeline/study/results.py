"""A study's runs as a table, a plot and a JSON file."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from matplotlib.figure import Figure

from shrike_avqa.pipeline.data.questions import MODALITIES
from shrike_avqa.pipeline.data.videos import Labelled
from shrike_avqa.pipeline.scoring.accuracy import OVERALL
from shrike_avqa.pipeline.study.catalogue import Study, Variant
from shrike_avqa.pipeline.work.display import Table, counted
from shrike_avqa.record import Record

Metrics = dict[str, dict[str, Any]]  # by split, as in metrics.json
OURS, PAPERS = "#2563a8", "#b8622b"


class Line(Record):
    """One variant on one test set. Each group has an accuracy for each seed."""

    label: str
    split: str
    accuracy: dict[str, list[float]]
    paper: float | None


class StudyResult(Labelled):
    """What results.json holds."""

    format_version: Literal[1] = 1
    title: str
    seeds: int
    lines: list[Line]

    @property
    def heading(self) -> str:
        """The title, which says so if the videos were generated or composed."""
        return self.title + (f", on {self.origin} videos" if self.origin else "")

    def names(self) -> list[str]:
        """Each line's label, with its test set where there are several."""
        several = len({line.split for line in self.lines}) > 1
        return [line.label + several * f", tested on {line.split}" for line in self.lines]


def lines_of(variant: Variant, runs: Sequence[Metrics]) -> list[Line]:
    """A line for each test set; with none, for the validation set."""
    lines = []
    for split in [name for name in runs[0] if name != "val"] or [*runs[0]]:
        scores = [
            run[split].get("by_modality", {}) | {OVERALL: run[split]["accuracy"]} for run in runs
        ]
        paper = variant.paper
        lines.append(
            Line(
                label=variant.label,
                split=split,
                accuracy={group: [score[group] for score in scores] for group in scores[0]},
                paper=paper
                if paper is None or isinstance(paper, int | float)
                else paper.get(split),
            )
        )
    return lines


def _spread(values: Sequence[float]) -> float:
    return statistics.stdev(values) if len(values) > 1 else 0.0


def table(result: StudyResult) -> Table:
    """Mean and standard deviation over the seeds, beside the paper's figure."""

    def cell(values: Sequence[float]) -> str:
        spread = f" ± {_spread(values):.1f}" if len(values) > 1 else ""
        return f"{statistics.mean(values):.1f}{spread}" if values else ""

    groups = [g for g in (*MODALITIES, OVERALL) if any(g in line.accuracy for line in result.lines)]
    rows = [
        (
            name,
            *(cell(line.accuracy.get(g, ())) for g in groups),
            f"{line.paper:.2f}" if line.paper else "",
        )
        for name, line in zip(result.names(), result.lines, strict=True)
    ]
    note = (
        f"Accuracy (%): mean and standard deviation over {counted(result.seeds, 'seed')}. "
        "The paper's figures are of single runs, on its own data."
    )
    return Table(result.heading, ("", *groups, "Paper"), rows, note)


def plot(result: StudyResult, study: Study, path: Path) -> None:
    """Overall accuracy with its spread, and the paper's figures."""
    figure = Figure(
        figsize=(7.5, 4 if study.axis else 1.6 + 0.45 * len(result.lines)), layout="constrained"
    )
    axes = figure.add_subplot()
    means = [statistics.mean(line.accuracy[OVERALL]) for line in result.lines]
    spreads = [_spread(line.accuracy[OVERALL]) for line in result.lines]
    papers = [line.paper or float("nan") for line in result.lines]
    ours, theirs = f"Here, {counted(result.seeds, 'seed')}", "The paper, on its own data"
    if study.axis:
        for split in dict.fromkeys(line.split for line in result.lines):
            rows = [row for row, line in enumerate(result.lines) if line.split == split]
            x = [int(result.lines[row].label) for row in rows]
            y, error = [means[row] for row in rows], [spreads[row] for row in rows]
            axes.errorbar(x, y, error, fmt="o-", capsize=3, label=f"{ours}, {split}")
        axes.plot(
            [int(line.label) for line in result.lines], papers, "D", color=PAPERS, label=theirs
        )
        axes.set(xlabel=study.axis, ylabel="Accuracy (%)", xticks=x)
    else:
        places = range(len(means))
        axes.errorbar(means, places, xerr=spreads, fmt="o", color=OURS, capsize=3, label=ours)
        axes.plot(papers, places, "D", color=PAPERS, label=theirs)
        axes.set_yticks(places, result.names(), parse_math=False)
        axes.set(xlabel="Accuracy (%)", ylim=(len(means) - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    figure.suptitle(result.heading)
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    figure.savefig(path, dpi=150)
