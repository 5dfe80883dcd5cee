"""Prediction files, which are JSON Lines of `{"row": 0, "answer": "two"}`, and their scores."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.questions import Question, cell_text, read_questions
from shrike_avqa.pipeline.data.rows import read_rows
from shrike_avqa.pipeline.scoring.accuracy import (
    Comparison,
    Tally,
    compare,
    marks,
    summary,
    tallies,
)


class Score(NamedTuple):
    """One prediction file's result. Accuracies are in percent."""

    accuracy: float
    questions: int
    by_modality: dict[str, float]
    by_type: dict[str, float]
    unanswered: int  # These count as wrong.
    groups: dict[str, Tally]  # the counts and 95% intervals of each of those, and of `All`
    right: list[bool]  # for each question

    def against(self, other: "Score") -> Comparison:
        """A paired test against other predictions for the same questions."""
        if self.questions != other.questions:
            raise InputError("A paired test needs two scores on the same questions.")
        return compare(self.right, other.right)

    def __repr__(self) -> str:
        return f"Score(accuracy={self.accuracy}, questions={self.questions})"


def score(questions: str | Path, predictions: str | Path) -> Score:
    """Score any model's predictions against a question file's answers."""
    asked = read_questions(Path(questions))
    answers = read_predictions(Path(predictions), len(asked))
    groups = tallies(asked, right := marks(asked, answers))
    return Score(**summary(groups), unanswered=answers.count(None), groups=groups, right=right)


def read_predictions(path: Path, questions: int) -> list[str | None]:
    """The answer to each row of a question file, or None where there is none."""
    answers: dict[int, str | None] = {}
    for place, row in read_rows(path, {"row", "answer"}.issubset, "row and answer"):
        try:
            number, answer = cell_text(row.get("row")), cell_text(row.get("answer"))
        except ValueError as error:
            raise InputError(f"{place}: {error}.") from None
        if not number.isdecimal() or "answer" not in row:
            raise InputError(
                f'{place}: expected a row and an answer, as {{"row": 0, "answer": "two"}}.'
            )
        if int(number) >= questions:
            raise InputError(
                f"{place}: there is no row {number}. The question file has {questions:,} rows, "
                "counted from 0. Are these predictions for another file?"
            )
        if int(number) in answers:
            raise InputError(f"{place}: row {number} is answered twice. Keep one.")
        answers[int(number)] = answer or None
    return [answers.get(row) for row in range(questions)]


def write_predictions(
    answers: Sequence[tuple[str | None, float]], questions: Sequence[Question], path: Path
) -> None:
    """A line for each question, with the answer and its probability."""
    with path.open("w", encoding="utf-8") as file:
        for row, ((answer, confidence), asked) in enumerate(zip(answers, questions, strict=True)):
            line = {"row": row, "answer": answer, "confidence": confidence}
            line |= {"video_id": asked.video_id, "question": asked.question}
            file.write(json.dumps(line) + "\n")
