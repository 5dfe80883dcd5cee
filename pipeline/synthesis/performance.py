"""Who plays what, where and when: the truth that pictures, sound and questions are made from."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from shrike_avqa.annotation.lineup import Figure, graph_of
from shrike_avqa.annotation.schema import Annotation, Evidence, Segment

LOUDEST_DB = -14


class Player(NamedTuple):
    """One instrument in a performance."""

    instrument: str
    place: str | None  # None for one who is heard and never seen
    levels: Mapping[int, float]  # decibels, in each second in which it sounds
    hidden: frozenset[int] = frozenset()  # the seconds of another player's close-up


class Performance(NamedTuple):
    """The players who are seen come first, from left to right."""

    seconds: int
    players: tuple[Player, ...]

    @property
    def seen(self) -> list[Player]:
        return [player for player in self.players if player.place]

    @property
    def heard(self) -> list[Player]:
        """The players that sound at all, in the order in which they come in."""
        return sorted((p for p in self.players if p.levels), key=lambda p: min(p.levels))


def compose(
    seconds: int, cast: Sequence[tuple[str, str | None]], random: np.random.Generator
) -> Performance:
    """A part for each instrument and its place, of which there are at most `seconds - 1`.

    One comes in at once. The others come in with it or later, rest, or stay silent.
    """
    later = random.choice(range(1, max(len(cast), 2 * seconds // 3)), len(cast) - 1, replace=False)
    entries = [0, *(later * (random.random(len(later)) > 0.2)).tolist()]
    steps = random.uniform(4, 7, len(cast)) * min(1, 3 / len(cast))
    levels = LOUDEST_DB - (steps.cumsum() - steps[0])
    players = []
    for (instrument, place), entry, level in zip(
        cast, random.permutation(entries).tolist(), random.permutation(levels).tolist(), strict=True
    ):
        sounding = set(range(entry, seconds))
        if random.random() < 0.5:
            rest = int(random.integers(entry + 1, seconds))
            sounding -= set(range(rest, rest + int(random.integers(1, seconds // 3 + 2))))
        if entry and place and random.random() < 0.25:
            sounding.clear()
        players.append(Player(instrument, place, dict.fromkeys(sorted(sounding), level)))
    return Performance(seconds, tuple(players))


def true_graphs(id: str, performance: Performance) -> Annotation:
    """What a perfect annotator would write of every second."""

    def segment(second: int) -> Segment:
        figures = [
            Figure(p.instrument, p.place, p.levels.get(second), second not in p.hidden)
            for p in performance.seen
        ]
        unseen = [p.instrument for p in performance.players if not p.place and second in p.levels]
        return Segment(
            second=second,
            status="ok",
            reply=None,
            evidence=Evidence(unseen=tuple(unseen)),
            dropped=[],
            triplets=graph_of(figures),
        )

    segments = [*map(segment, range(performance.seconds))]
    return Annotation(video_id=id, annotator=None, segments=segments)
