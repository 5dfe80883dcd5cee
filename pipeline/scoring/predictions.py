"""Prediction files: JSON Lines of `{"row": 0, "answer": "two"}`."""

from pathlib import Path

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.questions import cell_text
from shrike_avqa.pipeline.data.rows import read_rows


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
