"""The objects and predicates of the paper's Tables 5 and 6, and the triplets that they may form."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

INSTRUMENTS = (
    "cello", "congas", "pipa", "ukulele", "piano", "accordion", "clarinet", "guzheng",
    "saxophone", "drum", "violin", "bagpipe", "bassoon", "acoustic_guitar", "banjo",
    "electric_bass", "flute", "trumpet", "erhu", "xylophone", "tuba", "suona",
)  # fmt: skip
# Instruments that are easily taken for one another.
FAMILIES = (
    {"violin", "erhu", "cello"},
    {"violin", "erhu", "suona"},
    {"trumpet", "saxophone", "suona"},
    {"clarinet", "flute", "suona"},
    {"clarinet", "saxophone", "bassoon"},
    {"tuba", "bassoon"},
    {"accordion", "bagpipe"},
    {"acoustic_guitar", "banjo", "electric_bass", "guzheng", "piano", "pipa", "ukulele"},
    {"congas", "drum"},
    {"congas", "xylophone"},
)
PERSON = "person"
SCENE = "scene"
PLACES = ("left", "middle", "right")
PREDICATES = ("left", "right", "middle", "play", "hold", "louder")
NOTHING = "none"  # the whole reply for a scene with no instrument in it

_WORD = re.compile(r"[^\W\d_]+|\d+")
_INSTANCE = re.compile(r"_([0-9]{1,3})\Z")


class Triplet(NamedTuple):
    """One edge of a scene graph. Subject and object may end in an instance number: `violin_2`."""

    subject: str
    predicate: str
    object: str


class Shape(NamedTuple):
    """Any of these subjects may stand in any of these relations to any of these objects."""

    subjects: tuple[str, ...]
    predicates: tuple[str, ...]
    objects: tuple[str, ...]


def family_of(instruments: Iterable[str]) -> set[str]:
    """These, with their relatives."""
    own = set(instruments)
    return own.union(*(family for family in FAMILIES if family & own))


def words_of(text: str) -> list[str]:
    """The runs of letters and of digits in `text`, in lower case."""
    return _WORD.findall(unicodedata.normalize("NFKC", text).lower())


def normal_name(text: str) -> str:
    """The one spelling of a name: `Acoustic Guitar 2` gives `acoustic_guitar_2`."""
    return "_".join(words_of(text))


def class_of(name: str) -> str:
    """The name without its instance number."""
    return _INSTANCE.sub("", name)


def number_of(name: str) -> int:
    """The name's instance number. A bare name is the first of its class."""
    found = _INSTANCE.search(name)
    return int(found[1]) if found else 1


@dataclass(frozen=True)
class Vocabulary:
    """What an annotator may say. Raises `ValueError` for names that a reply could not carry."""

    instruments: tuple[str, ...]

    def __post_init__(self) -> None:
        if not self.instruments:
            raise ValueError("name at least one instrument, or use null for MUSIC-AVQA's")
        for name in self.instruments:
            if not name or name != normal_name(name):
                raise ValueError(f"{name!r} is not lower-case words joined by '_'")
            if name[-1].isdigit():
                raise ValueError(f"{name!r} ends in a digit, which would read as an instance")
            if name in (PERSON, SCENE, NOTHING) or set(words_of(name)) & set(PREDICATES):
                raise ValueError(f"{name!r} uses a word that scene graphs reserve; rename it")
            if self.instruments.count(name) > 1:
                raise ValueError(f"{name!r} is listed twice")

    @cached_property
    def objects(self) -> tuple[str, ...]:
        """The instruments, then `person` and `scene`."""
        return (*self.instruments, PERSON, SCENE)

    @cached_property
    def shapes(self) -> tuple[Shape, ...]:
        """Every allowed form of triplet. The grammar and the checks both follow this table."""
        return (
            Shape((PERSON,), ("play", "hold"), self.instruments),
            Shape(self.instruments, PLACES, (SCENE,)),
            Shape(self.instruments, ("left", "right", "louder"), self.instruments),
        )

    def fault(self, triplet: Triplet) -> str | None:
        """Why the triplet is not allowed, or None. The reasons are few, so they can be counted."""
        subject, target = class_of(triplet.subject), class_of(triplet.object)
        if triplet.predicate not in PREDICATES:
            return "unknown predicate"
        if subject not in self.objects:
            return "unknown subject"
        if target not in self.objects:
            return "unknown object"
        if not any(
            subject in subjects and triplet.predicate in predicates and target in objects
            for subjects, predicates, objects in self.shapes
        ):
            return f"'{triplet.predicate}' does not join these kinds of object"
        if subject == target and number_of(triplet.subject) == number_of(triplet.object):
            return "relates an instrument to itself"
        return None
