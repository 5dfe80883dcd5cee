"""Scores as records, as tables, and as the files of artifacts/evaluation."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal, Self

from shrike_avqa.pipeline.data.questions import Question
from shrike_avqa.pipeline.data.videos import loose_id
from shrike_avqa.pipeline.scoring.accuracy import (
    OVERALL,
    Tally,
    marks,
    question_only,
    summary,
    tallies,
)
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

    @classmethod
    def of(
        cls, questions: Sequence[Question], answers: Sequence[str | None], train: Sequence[Question]
    ) -> Self:
        """From the answers to a split's questions."""
        videos, seen = ({loose_id(q.video_id) for q in split} for split in (questions, train))
        return cls(
            groups=tallies(questions, marks(questions, answers)),
            question_only=tallies(questions, marks(questions, question_only(train, questions))),
            unanswered=answers.count(None),
            videos=len(videos),
            videos_seen_in_training=len(videos & seen),
        )

    def table(self, split: str, generated: bool) -> Table:
        """The split's results, beside the question-only figure."""
        note = f"Videos seen in training: {self.videos_seen_in_training:,} of {self.videos:,}."
        if self.unanswered:
            note += f" Counted as wrong: {counted(self.unanswered, 'question')} without a video."
        baseline = {name: tally.accuracy for name, tally in self.question_only.items()}
        title = f"Accuracy (%) on {split}" + (", on generated videos" if generated else "")
        return accuracy_table(title, self.groups, {"Question only": baseline}, note)


class Details(Record):
    """Every evaluated split, and the models that made the results."""

    format_version: Literal[1] = 1
    models: dict[str, str]
    generated: bool  # The questions are the demo generator's.
    splits: dict[str, SplitDetails]

    def show(self, display: Display) -> None:
        """A table for each test set, or with none for the validation set."""
        for name in [name for name in self.splits if name != "val"] or self.splits:
            display.table(self.splits[name].table(name, self.generated))
        display.say("Made with " + "; ".join(f"{job}: {name}" for job, name in self.models.items()))


def write_details(details: Details, folder: Path) -> None:
    """With metrics.json for `dvc metrics show`, and by_type.json for `dvc plots show`."""
    write_record(details, folder / DETAILS_FILE)
    metrics = {
        name: summary(split.groups)
        | {"question_only": split.question_only[OVERALL].accuracy}
        | split.model_dump(exclude={"groups", "question_only"})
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
