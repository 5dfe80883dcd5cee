"""Scores as records, as tables, and as the files of artifacts/evaluation."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from shrike_avqa.pipeline.data.questions import Question
from shrike_avqa.pipeline.data.videos import Labelled, Origin, loose_id
from shrike_avqa.pipeline.scoring.accuracy import (
    OVERALL,
    Tally,
    marks,
    question_only,
    summary,
    tallies,
)
from shrike_avqa.pipeline.scoring.calibration import Bin, calibration_error, reliability
from shrike_avqa.pipeline.work.display import Display, Table, counted
from shrike_avqa.record import Record, write_record

DETAILS_FILE = "details.json"


class SplitDetails(Record):
    """The counts behind one split's figures."""

    groups: dict[str, Tally]
    question_only: dict[str, Tally]
    unanswered: int  # questions about videos that are missing or were rejected
    videos: int
    videos_seen_in_training: int
    graph_only: dict[str, Tally] = Field(default_factory=dict)  # none without scene graphs
    reliability: list[Bin] = Field(default_factory=list)

    @classmethod
    def of(
        cls,
        questions: Sequence[Question],
        given: Sequence[tuple[str | None, float]],
        train: Sequence[Question],
        read: Sequence[str] | None,
    ) -> Self:
        """From the answers to a split's questions with their confidence, and those `read` off."""
        answers = [answer for answer, _ in given]
        right = marks(questions, answers)
        videos, seen = ({loose_id(q.video_id) for q in split} for split in (questions, train))
        return cls(
            groups=tallies(questions, right),
            graph_only=tallies(questions, marks(questions, read)) if read else {},
            reliability=reliability(
                (p, mark) for (a, p), mark in zip(given, right, strict=True) if a
            ),
            question_only=tallies(questions, marks(questions, question_only(train, questions))),
            unanswered=answers.count(None),
            videos=len(videos),
            videos_seen_in_training=len(videos & seen),
        )

    def table(self, split: str, origin: Origin | None) -> Table:
        """The split's results, beside those of the question alone and the graphs alone."""
        note = f"Videos seen in training: {self.videos_seen_in_training:,} of {self.videos:,}."
        if self.unanswered:
            note += f" Counted as wrong: {counted(self.unanswered, 'question')} without a video."
        if self.reliability:
            note += f" Expected calibration error: {calibration_error(self.reliability):.1f}%."
        baselines = {"Question only": self.question_only, "Graphs only": self.graph_only}
        beside = {
            label: {name: tally.accuracy for name, tally in groups.items()}
            for label, groups in baselines.items()
            if groups
        }
        title = f"Accuracy (%) on {split}" + (f", on {origin} videos" if origin else "")
        return accuracy_table(title, self.groups, beside, note)


class Details(Labelled):
    """Every evaluated split, and the models that made the results."""

    format_version: Literal[1] = 1
    models: dict[str, str]
    splits: dict[str, SplitDetails]

    def show(self, display: Display) -> None:
        """A table for each test set, or with none for the validation set."""
        for name in [name for name in self.splits if name != "val"] or self.splits:
            display.table(self.splits[name].table(name, self.origin))
        display.say("Made with " + "; ".join(f"{job}: {name}" for job, name in self.models.items()))


def write_details(details: Details, folder: Path) -> None:
    """With metrics.json for `dvc metrics show`, and by_type.json for `dvc plots show`."""
    write_record(details, folder / DETAILS_FILE)
    metrics = {
        name: summary(split.groups)
        | {"question_only": split.question_only[OVERALL].accuracy}
        | ({"graph_only": split.graph_only[OVERALL].accuracy} if split.graph_only else {})
        | {"calibration_error": calibration_error(split.reliability)}
        | split.model_dump(exclude={"groups", "question_only", "graph_only", "reliability"})
        for name, split in details.splits.items()
    }
    bars = [
        {"type": f"{name}: {group}", "accuracy": tally.accuracy}
        for name, split in details.splits.items()
        for group, tally in split.groups.items()
    ]
    for file, content in (("metrics.json", metrics), ("by_type.json", bars)):
        (folder / file).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def accuracy_table(
    title: str,
    groups: Mapping[str, Tally],
    beside: Mapping[str, Mapping[str, float]],
    note: str = "",
) -> Table:
    """A row for each group, and a further column for each set of figures in `beside`."""
    rows = [
        (
            name
            if name == OVERALL or "/" in name or not _has_parts(name, groups)
            else f"{name}, all",
            f"{tally.questions:,}",
            f"{tally.accuracy:.2f}",
            "{:.1f}–{:.1f}".format(*tally.interval),
            *(f"{column[name]:.2f}" if name in column else "" for column in beside.values()),
        )
        for name, tally in groups.items()
    ]
    return Table(title, ("Type", "Questions", "Accuracy", "95% interval", *beside), rows, note)


def _has_parts(name: str, groups: Mapping[str, Tally]) -> bool:
    return any(other.startswith(f"{name}/") for other in groups)
