"""Who plays what, where and when: the truth that pictures, sound and questions are made from."""

from itertools import combinations
from typing import NamedTuple

import numpy as np

from shrike_avqa.annotation.schema import Annotation, Segment
from shrike_avqa.annotation.vocabulary import PERSON, PLACES, SCENE, Triplet
from shrike_avqa.features.video.timeline import segment_steps

BAND = ("piano", "acoustic_guitar", "drum", "xylophone", "trumpet", "banjo")
SECONDS = (6, 9)  # the shortest and the longest video
LEVELS_DB = (-12, -19, -26)


class Player(NamedTuple):
    """One instrument in a performance."""

    instrument: str
    place: str
    level: float  # in decibels, while it sounds
    sounding: frozenset[int]  # the seconds; none for an instrument that is only held


class Performance(NamedTuple):
    """`players` stand from left to right. No two share an instrument, a level or an entry."""

    seconds: int
    players: tuple[Player, ...]

    @property
    def heard(self) -> list[Player]:
        """The players that sound at all, in the order in which they come in."""
        return sorted((p for p in self.players if p.sounding), key=lambda p: min(p.sounding))


def compose(random: np.random.Generator) -> Performance:
    """One to three players. The first comes in at once; others enter later, rest or stay silent."""
    seconds = int(random.integers(SECONDS[0], SECONDS[1] + 1))
    count = int(random.choice([1, 2, 3], p=[0.25, 0.5, 0.25]))
    places = {1: [str(random.choice(PLACES))], 2: ["left", "right"], 3: list(PLACES)}[count]
    entries = random.permutation(
        [0, *random.choice(range(1, seconds - 2), count - 1, replace=False)]
    )
    instruments, levels = random.permutation(BAND), random.permutation(LEVELS_DB)
    players = []
    for place, instrument, entry, level in zip(places, instruments, entries, levels, strict=False):
        sounding = set(range(entry, seconds))
        if random.random() < 0.5:
            rest = int(random.integers(entry + 1, seconds))
            sounding -= set(range(rest, rest + int(random.integers(1, 4))))
        if entry and random.random() < 0.25:
            sounding.clear()
        players.append(
            Player(str(instrument), place, level + random.uniform(-1, 1), frozenset(sounding))
        )
    return Performance(seconds, tuple(players))


def true_graphs(id: str, performance: Performance, segments: int) -> Annotation:
    """What a perfect annotator would write."""

    def graph(second: int) -> list[Triplet]:
        triplets = []
        for number, player in enumerate(performance.players, 1):
            person = f"{PERSON}_{number}" if len(performance.players) > 1 else PERSON
            action = "play" if second in player.sounding else "hold"
            triplets.append(Triplet(person, action, player.instrument))
            triplets.append(Triplet(player.instrument, player.place, SCENE))
        for one, other in combinations(performance.players, 2):
            triplets.append(Triplet(one.instrument, "left", other.instrument))
            if second in one.sounding & other.sounding:
                quiet, loud = sorted((one, other), key=lambda player: player.level)
                triplets.append(Triplet(loud.instrument, "louder", quiet.instrument))
        return triplets

    return Annotation(
        video_id=id,
        annotator=None,
        segments=[
            Segment(second=second, status="ok", reply=None, dropped=[], triplets=graph(second))
            for second in segment_steps(performance.seconds, segments)
        ],
    )
