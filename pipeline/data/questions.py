"""Question files: MUSIC-AVQA's, v2.0's and MUSIC-AVQA-R's as published, and users' own."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.rows import plain_key, read_rows

MAX_QUESTION_LETTERS = 500  # CLIP's own limit, 75 tokens, is checked when it is encoded
MODALITIES = ("Audio", "Visual", "Audio-Visual")

_VIDEO = ("videoid", "video", "videoname")
_SOUND = ("unmatchaudio", "soundid")
_QUESTION = ("questioncontent", "question")
_ANSWER = ("anser", "answer")
_TYPE = ("type", "questiontype")
_SLOT = re.compile(r"<[A-Za-z]+>")


class Question(NamedTuple):
    """One checked row. Its fields are also the plain keys that users may write."""

    video_id: str
    question: str
    answer: str
    type: str  # such as Audio/Counting; empty if the file gives none
    sound_id: str  # another video, whose sound is heard in place of this one's; or empty
    template: str
    origin: str  # the file and row, for messages

    @property
    def modality(self) -> str:
        """Audio, Visual or Audio-Visual; empty if the type names none."""
        head = self.type.partition("/")[0]
        return head if head in MODALITIES else ""


def clean_text(text: str) -> str:
    """A question as the encoder is given it: plain punctuation, and `_` read as a space."""
    visible = text if text.isascii() else unicodedata.normalize("NFKC", text).replace("\u200b", "")
    return " ".join(visible.replace("_", " ").replace("\0", " ").split())


def clean_questions(typed: Sequence[str]) -> list[str]:
    """Questions that a user puts to a model, checked."""
    texts = [clean_text(question) for question in typed]
    if not texts or not all(0 < len(text) <= MAX_QUESTION_LETTERS for text in texts):
        raise InputError(f"A question must have from 1 to {MAX_QUESTION_LETTERS} characters.")
    return texts


@lru_cache(maxsize=4096)
def answer_key(answer: str) -> str:
    """Answers with one key are the same answer: `Acoustic Guitar.` is `acoustic_guitar`."""
    key = clean_text(answer).casefold().removesuffix(".")
    # A spreadsheet's TRUE and 2.0.
    return {"true": "yes", "false": "no"}.get(key) or re.sub(r"^(\d+)\.0+$", r"\1", key)


def answer_list(train: Iterable[Question]) -> list[str]:
    """The distinct training answers, each in its commonest spelling."""
    spellings = Counter(question.answer for question in train).most_common()
    return sorted({answer_key(answer): answer for answer, _ in reversed(spellings)}.values())


def cell_text(value: Any) -> str:
    """A value as text, where a program has made a number or a truth value of it."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list | dict):
        raise ValueError(f"expected text, and found {json.dumps(value)[:40]}")
    return "" if value is None or value != value else str(value)


def read_questions(path: Path) -> list[Question]:
    """The questions in the file's order. Empty rows are not counted."""

    def is_header(names: set[str]) -> bool:
        return all(names.intersection(options) for options in (_VIDEO, _QUESTION, _ANSWER))

    questions = []
    for place, row in read_rows(path, is_header, "video_id, question and answer"):
        try:
            questions.append(_question(row, place.replace(str(path), path.name, 1)))
        except ValueError as error:
            raise InputError(f"{place}: {error}.") from None
    if not questions:
        raise InputError(f"{path} holds no questions.")
    return questions


def write_questions(questions: Iterable[Question], path: Path) -> None:
    """JSON Lines that `read_questions` reads back the same."""
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(question._asdict()) + "\n" for question in questions)


def _question(row: dict[str, Any], place: str) -> Question:
    def field(names: tuple[str, ...], required: str = "") -> str:
        text = next((text for name in names if (text := cell_text(row.get(name)))), "")
        if required and not text:
            raise ValueError(f"there is no {required}")
        return text

    video, template = field(_VIDEO, "video_id"), field(_QUESTION, "question")
    text = _filled(template, row.get("templvalues"))
    if len(text) > MAX_QUESTION_LETTERS:
        raise ValueError(f"the question is longer than {MAX_QUESTION_LETTERS} characters")
    answer = " ".join(field(_ANSWER, "answer").lower().split())
    if "\n" in field(_ANSWER) + video or ("\n" in template and template.count('"') % 2):
        raise ValueError("a cell runs over several lines; is a quote left open?")
    if answer.endswith(("?", "？")):
        raise ValueError(
            f"the answer {answer!r} looks like the end of the question; put a question that holds "
            "a comma in double quotes"
        )
    kind = next((row[name] for name in _TYPE if row.get(name)), "")
    return Question(
        video_id=unicodedata.normalize("NFC", video),
        question=text,
        answer=answer,
        type=_type(
            field(("modality",)), json.dumps(kind) if isinstance(kind, list) else cell_text(kind)
        ),
        sound_id=field(_SOUND),
        template=clean_text(field(("template",)) or template),
        origin=field(("origin",)) if "template" in row else place,
    )


def _filled(template: str, values: Any) -> str:
    """The template's slots filled in order. `values` is a list, or JSON inside a string."""
    if isinstance(values, str):
        values = _listed(values)
    if values and not isinstance(values, list):
        raise ValueError("templ_values is not a list")
    if values and len(values) < len(_SLOT.findall(template)):
        raise ValueError("templ_values has fewer values than the question has slots")
    left = iter(values or ())
    return clean_text(_SLOT.sub(lambda slot: cell_text(next(left, slot[0])), template))


@lru_cache(maxsize=4096)
def _listed(text: str) -> list[str]:
    """The items of `["a", "b"]`, or of `['a', 'b']` as pandas writes it, or of `a, b`."""
    items = (item.strip(" \t\"'") for item in text.strip().strip("[]").split(","))
    return [item for item in items if item]


@lru_cache(maxsize=1024)
def _type(modality: str, kind: str) -> str:
    known = {plain_key(name): name for name in MODALITIES}
    parts = [part for item in _listed(f"{modality},{kind.strip('[]')}") for part in item.split("/")]
    names = (known.get(plain_key(part)) or " ".join(part.split()).title() for part in parts)
    return "/".join(dict.fromkeys(filter(None, names)))
