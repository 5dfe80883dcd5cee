"""From who stands where, and how loudly each plays, to a scene graph."""

from collections import Counter
from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

from shrike_avqa.annotation.vocabulary import PERSON, SCENE, Triplet

MIDDLE = (0.37, 0.63)  # of the picture's width, for a player who is alone


class Figure(NamedTuple):
    """A player in one second."""

    instrument: str
    place: str | None  # None if no shot shows where they stand among the others
    level: float | None  # in decibels; None while silent
    in_view: bool = True


def places_of(centres: Sequence[float]) -> list[str]:
    """The places of players from left to right, whose centres are shares of the picture's width.

    They are as people speak of them: a duet has a left and a right, wherever it stands.
    """
    if len(centres) != 1:
        return ["left", *["middle"] * (len(centres) - 2), "right"][: len(centres)]
    return ["left" if centres[0] < MIDDLE[0] else "right" if centres[0] > MIDDLE[1] else "middle"]


def graph_of(figures: Sequence[Figure], hears: bool = True) -> list[Triplet]:
    """The graph of players from left to right. One who is out of view is in it while they play."""
    figures = [figure for figure in figures if figure.in_view or figure.level is not None]
    kinds = [figure.instrument for figure in figures]
    names = [
        kind if kinds.count(kind) == 1 else f"{kind}_{Counter(kinds[: at + 1])[kind]}"
        for at, kind in enumerate(kinds)
    ]
    named, triplets = [*zip(names, figures, strict=True)], []
    for number, (name, figure) in enumerate(named, 1):
        person = f"{PERSON}_{number}" if len(figures) > 1 else PERSON
        if hears:
            triplets.append(Triplet(person, "hold" if figure.level is None else "play", name))
        if figure.place:
            triplets.append(Triplet(name, figure.place, SCENE))
    pairs = list(combinations(named, 2))
    triplets += [
        Triplet(a, "left", b) for (a, one), (b, other) in pairs if one.place and other.place
    ]
    for (a, one), (b, other) in pairs:
        # Equal levels, and NaN for one that is not known, compare as neither.
        if one.level is not None and other.level is not None:
            triplets += [Triplet(a, "louder", b)] * (one.level > other.level)
            triplets += [Triplet(b, "louder", a)] * (other.level > one.level)
    return triplets
