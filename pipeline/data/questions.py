"""Question files: MUSIC-AVQA's, v2.0's and MUSIC-AVQA-R's as published, and users' own."""

import json
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import lru_cache
from itertools import product, takewhile
from pathlib import Path
from typing import Any, NamedTuple

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.rows import cell_text, plain_key, plain_row, read_rows
from shrike_avqa.pipeline.data.spelling import answer_key, clean_text
from shrike_avqa.pipeline.data.videos import loose_id

MAX_QUESTION_LETTERS = 500  # CLIP's own limit, 75 tokens, is checked when it is encoded
MODALITIES = ("Audio", "Visual", "Audio-Visual")

_VIDEO = ("videoid", "video", "videoname")
_SOUND = ("unmatchaudio", "soundid")
_QUESTION = ("questioncontent", "question", "questiontext")
_ANSWER = ("anser", "answer")
_TYPE = ("type", "questiontype")
_CHOICES = ("multichoice", "choices", "options", "candidates", "answerchoices")
# The columns that say what was asked, and so hold no answer.
ASKING = {*_VIDEO, *_SOUND, *_QUESTION, *_TYPE, "modality", "template", "templvalues", "origin"}
_SLOT = re.compile(r"<[A-Za-z]+>")
_ITEM = re.compile(r""""([^"]*)"|'((?:\\.|[^'\\])*)'|([^,\s][^,]*)""")
_LETTERS = "abcdefghij"
_LABEL = re.compile(r"\(?([a-j])[.):] +", re.IGNORECASE)  # as in `B. cello`
_PLACE = re.compile(r"(?:option ?|choice ?|a(?=\d))?\(?(-?\d+|[a-j])(?:\.0+|[.)]?|[.):] \D.*)")


class Question(NamedTuple):
    """One checked row. Its fields are also the plain keys that users may write."""

    video_id: str
    question: str
    answer: str
    type: str  # such as Audio/Counting; empty if the file gives none
    sound_id: str  # another video, whose sound is heard in place of this one's; or empty
    template: str
    origin: str  # the file and row, for messages
    choices: tuple[str, ...] = ()  # of a multiple-choice question
    first_place: int | None = None  # what the file calls the first choice, where that is known

    @property
    def modality(self) -> str:
        """Audio, Visual or Audio-Visual; empty if the type names none."""
        head = self.type.partition("/")[0]
        return head if head in MODALITIES else ""


def clean_questions(typed: Sequence[str]) -> list[str]:
    """Questions that a user puts to a model, checked."""
    texts = [clean_text(question) for question in typed]
    if not texts or not all(0 < len(text) <= MAX_QUESTION_LETTERS for text in texts):
        raise InputError(f"A question must have from 1 to {MAX_QUESTION_LETTERS} characters.")
    return texts


def answer_list(train: Iterable[Question]) -> list[str]:
    """The distinct training answers, each in its commonest spelling."""
    spellings = Counter(question.answer for question in train).most_common()
    return sorted({answer_key(answer): answer for answer, _ in reversed(spellings)}.values())


def read_questions(path: Path, answered: bool = True) -> list[Question]:
    """The questions in the file's order. Empty rows are not counted.

    Unless they must be `answered`, the file needs no answers, and any that it has are not read.
    """
    needed = (_VIDEO, _QUESTION, _ANSWER) if answered else (_VIDEO, _QUESTION)
    wanted = "video_id, question and answer" if answered else "video_id and question"

    def is_header(names: set[str]) -> bool:
        return all(names.intersection(options) for options in needed)

    questions, stored = [], False
    for place, row in read_rows(path, is_header, wanted):
        try:
            cells = plain_row(row) | ({} if answered else dict.fromkeys(_ANSWER, "unread"))
            questions.append(_question(cells, place.replace(str(path), path.name, 1)))
            stored = "first_place" in row  # by `write_questions`, whose answers are texts already
        except ValueError as error:
            raise InputError(f"{place}: {error}.") from None
    if not questions:
        raise InputError(f"{path} holds no questions.")
    if stored or not answered or not any(q.choices for q in questions):
        return questions
    answers, first = chosen([q.answer for q in questions], questions, path)
    for n, (question, answer) in enumerate(zip(questions, answers, strict=True)):
        if question.choices and _PLACE.fullmatch(answer) and not _offers(question, answer):
            raise InputError(
                f"{path}: {answer!r} is none of the choices at {question.origin}. Correct it."
            )
        questions[n] = question._replace(answer=answer.lower(), first_place=first)
    return questions


def chosen(answers: list[str], asked: list[Question], path: Path) -> tuple[list[str], int | None]:
    """The answers with each place among choices as its text, and the number of the first place.

    The whole file must fit one reading: counted from 0, counted from 1, or as the text itself.
    """
    rows = [n for n, question in enumerate(asked) if question.choices]
    places = {n: found[1] for n in rows if (found := _PLACE.fullmatch(answers[n].lower()))}
    literal = {n for n in rows if _offers(asked[n], answers[n])}
    if literal - places.keys():  # Where choices are written out, a number is no place either.
        places = {n: place for n, place in places.items() if place.isalpha() and n not in literal}

    def reading(first: int) -> list[str] | None:
        texts = list(answers)
        for n, place in places.items():
            at = _LETTERS.index(place) if place.isalpha() else int(place) - first
            if text := dict(enumerate(asked[n].choices)).get(at):
                texts[n] = text
            elif not place.isalpha():
                return None
        return texts

    fits: dict[int | None, list[str]] = {n: texts for n in (0, 1) if (texts := reading(n))}
    stated = asked[rows[0]].first_place if rows else None
    fits = {stated: fits[stated]} if stated in fits else fits
    fits |= {None: answers} if places.keys() <= literal else {}
    if len({tuple(map(answer_key, texts)) for texts in fits.values()}) != 1:
        raise InputError(
            f"{path}: answers such as {answers[min(places)]!r} fit {'several' if fits else 'none'} "
            "of these: a place among the choices from 0, one from 1, a choice's own text. "
            "Write them as letters, or as the choices' texts with numbers in words."
        )
    return next(iter(fits.values())), next(iter(fits)) if len(fits) == 1 else stated


def disagreement(row: dict[str, Any], asked: Question) -> str:
    """How a prediction's own video or question differs from `asked`; empty if it does not."""
    for names, id in ((_VIDEO, asked.video_id), (_SOUND, asked.sound_id or asked.video_id)):
        ids = [text for name in names if (text := cell_text(row.get(name)))]
        if (
            ids
            and id not in ids
            and loose_id(id) not in (loose_id(s) for i in ids for s in (i, Path(i).name))
        ):
            return f"video {ids[0]!r}, where the question file has {id!r}"
    text = next((text for name in _QUESTION if (text := cell_text(row.get(name)))), asked.question)
    if text == asked.question or (text := _filled(text, row.get("templvalues"))) == asked.question:
        return ""
    # A slot that is left unfilled, on either side, stands for any words.
    ours, theirs = ("*".join(map(plain_key, _SLOT.split(t))) for t in (asked.question, text))
    same = fnmatchcase(ours, theirs) or fnmatchcase(theirs, ours)
    return "" if same else f"{text!r}, where the question file has {asked.question!r}"


def write_questions(questions: Iterable[Question], path: Path) -> None:
    """JSON Lines that `read_questions` reads back the same."""
    with path.open("w", encoding="utf-8") as file:
        file.writelines(json.dumps(question._asdict()) + "\n" for question in questions)


def _question(row: dict[str, Any], place: str) -> Question:
    def field(names: tuple[str, ...], required: str = "") -> str:
        text = next((text for name in names if name in row and (text := cell_text(row[name]))), "")
        if required and not text:
            raise ValueError(f"there is no {required}")
        return text

    # AVQA's `video_id` is a serial number, and its `video_name` is the file.
    video = field(_VIDEO[::-1] if "multichoice" in row else _VIDEO, "video_id")
    template, (choices, first_place) = field(_QUESTION, "question"), _choices(row)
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
        choices=choices,
        first_place=first_place,
    )


def _offers(question: Question, answer: str) -> bool:
    return answer_key(answer) in map(answer_key, question.choices)


def _choices(row: dict[str, Any]) -> tuple[tuple[str, ...], int | None]:
    """The choices in a list or in columns, and the number that this layout gives the first."""
    columns, first = _choice_columns(tuple(row))
    values = next((row[name] for name in _CHOICES if row.get(name)), None)
    if not (values or columns):
        return (), None
    if isinstance(values, str):
        parts = re.split(r"[|;\n]", values)
        values = parts if len(parts) > 1 and not values.startswith("[") else _listed(values)
    values = (
        list(values.values()) if isinstance(values, dict) else values or [row[c] for c in columns]
    )
    texts = [" ".join(cell_text(v).split()) for v in values] if isinstance(values, list) else []
    if all(_LABEL.match(text) for text in texts):
        texts = [_LABEL.sub("", text, count=1) for text in texts]
    return tuple(texts) if any(texts) else (), row.get(
        "firstplace", 0 if "multichoice" in row else first
    )


@lru_cache(maxsize=64)
def _choice_columns(names: tuple[str, ...]) -> tuple[list[str], int | None]:
    """A run of names such as `a0`, `a1` or `Option A`, `Option B`, and its first number."""
    stems = ("option", "choice", "opt", "op", "a", "ans", "answer", "")
    for stem, (labels, first) in product(
        stems, (("0123456789", 0), ("123456789", 1), (_LETTERS, None))
    ):
        if len(run := list(takewhile(names.__contains__, (stem + label for label in labels)))) > 1:
            return run, first
    return [], None


def _filled(template: str, values: Any) -> str:
    """The template's slots filled in order. `values` is a list, or JSON inside a string."""
    if isinstance(values, str):
        typed, values, slots = values.strip("[] "), _listed(values), len(_SLOT.findall(template))
        if len(values) > slots > 0 and typed[0] not in "\"'":  # Some comma is inside a value.
            if slots > 1:
                raise ValueError('templ_values has more values than slots; write ["a, b", "c"]')
            values = [typed]
    if values and not isinstance(values, list):
        raise ValueError("templ_values is not a list")
    if values and len(values) < len(_SLOT.findall(template)):
        raise ValueError("templ_values has fewer values than the question has slots")
    left = iter(values or ())
    return clean_text(_SLOT.sub(lambda slot: cell_text(next(left, slot[0])), template))


@lru_cache(maxsize=4096)
def _listed(text: str) -> list[Any]:
    """The items of `["a", "b"]`, or of `['a', 'b']` as pandas writes it, or of `a, b`."""
    with suppress(ValueError):
        if isinstance(items := json.loads(text), list):
            return items
    quoted = _ITEM.findall(text.strip().strip("[]"))
    return ["".join(item).strip().replace("\\'", "'") for item in quoted]


@lru_cache(maxsize=1024)
def _type(modality: str, kind: str) -> str:
    known = {plain_key(name): name for name in MODALITIES}
    parts = re.split("[,/]", ",".join(map(str, [*_listed(modality), *_listed(kind)])))
    names = (known.get(plain_key(part)) or " ".join(part.split()).title() for part in parts)
    return "/".join(dict.fromkeys(filter(None, names)))
