"""Prediction files, which are JSON Lines of `{"row": 0, "answer": "two"}`, and their scores."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.questions import (
    ASKING,
    Question,
    chosen,
    disagreement,
    read_questions,
)
from shrike_avqa.pipeline.data.rows import cell_text, plain_key, plain_row, read_rows
from shrike_avqa.pipeline.data.spelling import NUMBERS, answer_key
from shrike_avqa.pipeline.scoring.accuracy import (
    Comparison,
    Tally,
    compare,
    marks,
    summary,
    tallies,
)

ENOUGH_ANSWERS = 50  # With fewer, a bad model's answers may well all be missing from the file.
NEARLY_ALL = 0.95  # A column that is right this often may be a copy of the truth.
_GUESS = re.compile(r"(model|answer)?(pred(ict(ion|ed))?|guess)(ans|answer)?|modelanswer")
_NO_GUESS = {*ASKING, "row", "confidence", "id", "qid", "questionid", "questiondeleted", "split"}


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
    answers = read_predictions(Path(predictions), asked)
    groups = tallies(asked, right := marks(asked, answers))
    return Score(**summary(groups), unanswered=answers.count(None), groups=groups, right=right)


def read_predictions(path: Path, asked: list[Question], own: bool = False) -> list[str | None]:
    """The answer to each question, or None. The pipeline's `own` answers are taken as they are."""
    rows: dict[int, dict[str, Any]] = {}
    for place, row in read_rows(path, _is_header, "row and answer"):
        plain = plain_row(row)
        try:
            number = re.sub(r"\.0+$", "", cell_text(plain.get("row")))  # as pandas may write it
            if not number.isdecimal() or not _is_header(set(plain)):
                raise ValueError('expected a row and an answer, as {"row": 0, "answer": "two"}')
            if (n := int(number)) >= len(asked):
                raise ValueError(
                    f"there is no row {number}. The question file has {len(asked):,} rows, "
                    "counted from 0. Score against the file that these were made for"
                )
            if n in rows:
                raise ValueError(f"row {number} is answered twice. Keep one")
            if not own and (other := disagreement(plain, asked[n])):
                raise ValueError(
                    f"row {n} has {other}. Score against the file that these were made for"
                )
            cell_text(plain.get("answer"))  # A list is refused here, where its line is known.
        except ValueError as error:
            raise InputError(f"{place}: {error}.") from None
        rows[n] = row
    table = [rows.get(n, {}) for n in range(len(asked))]
    answers = [row.get("answer") for row in table] if own else _guesses(table, asked, path)
    return [answer or None for answer in answers]


def _is_header(names: set[str]) -> bool:
    return "row" in names and ("answer" in names or any(map(_GUESS.fullmatch, names)))


def _guesses(table: list[dict[str, Any]], asked: list[Question], path: Path) -> list[str]:
    """The column that holds the model's answers. Some programs keep the truth under `answer`."""
    keys = [key for key in {k: 0 for row in table for k in row} if plain_key(key) not in _NO_GUESS]
    named = [key for key in keys if _GUESS.fullmatch(plain_key(key))]
    stated = [key for key in keys if plain_key(key) == "answer"]

    def column(key: str) -> list[str]:
        cells = (row.get(key) for row in table)
        texts = [str(c) if isinstance(c, list | dict) else cell_text(c) for c in cells]
        return chosen(texts, asked, path)[0] if key in stated + named else texts

    if not keys:
        return [""] * len(asked)
    key, *rivals = stated + named
    answers = column(key)
    right = sum(marks(asked, answers)) / max(1, sum(map(bool, answers)))
    if stated and right >= NEARLY_ALL and not named:  # The guess may then be under any name.
        rivals = [k for k in keys if not all(_is_measure(row.get(k)) for row in table)]
    rivals = [k for k in rivals if [*map(answer_key, column(k))] != [*map(answer_key, answers)]]
    if stated and right == 1 and len(named) == 1 and rivals == named:
        answers = column(named[0])
    elif rivals:
        raise InputError(
            f"{path}: the model's answers could be under {' or '.join(map(repr, [key, *rivals]))}. "
            "Put them under 'answer', and remove the other keys."
        )
    _check_vocabulary(answers, asked, path)
    return answers


def _is_measure(value: Any) -> bool:
    """A probability or a time, which is no answer; or nothing."""
    return value is None or bool(re.fullmatch(r"(-?\d*\.\d*[1-9]\d*)?", str(value)))


def _check_vocabulary(answers: list[str], asked: list[Question], path: Path) -> None:
    """Refuse class numbers, sentences and the like, which would score as a bad model does."""
    known = {"yes", "no"} | {answer_key(a) for q in asked for a in (q.answer, *q.choices)}
    given = [
        (answer, answer_key(q.answer)) for answer, q in zip(answers, asked, strict=True) if answer
    ]
    strange = [answer for answer, _ in given if answer_key(answer) not in known]
    if len(given) < ENOUGH_ANSWERS:
        longest = max(answer.count(" ") for answer in known)
        strange = [answer for answer in strange if answer.count(" ") > longest + 2]
    # Small class numbers pass for counts, but nobody counts in answer to every question.
    if all(answer.isdecimal() for answer, _ in given) and len(set(answers) - {""}) > 1:
        uncounted = [truth for _, truth in given if truth not in NUMBERS and not truth.isdecimal()]
        strange = [a for a, _ in given] if 2 * len(uncounted) >= len(given) else strange
    if 2 * len(strange) > len(given):
        raise InputError(
            f"{path}: most predictions, such as {strange[0][:40]!r}, are none of the question "
            f"file's answers, such as {asked[0].answer!r}. Give no class numbers or sentences."
        )


def write_predictions(
    answers: Sequence[tuple[str | None, float]],
    questions: Sequence[Question],
    path: Path,
    reasons: Sequence[str | None] = (),
) -> None:
    """A line for each question, with the answer and its probability, or why there is none."""
    with path.open("w", encoding="utf-8") as file:
        for row, ((answer, confidence), asked) in enumerate(zip(answers, questions, strict=True)):
            line = {"row": row, "answer": answer, "confidence": confidence}
            line |= {"video_id": asked.video_id, "question": asked.question}
            line |= {"reason": reasons[row]} if reasons and answer is None else {}
            file.write(json.dumps(line) + "\n")
