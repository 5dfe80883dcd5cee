"""Every question that a performance settles, in MUSIC-AVQA's templates.

Left out are those about rhythm, a voiceover and the venue, and any with no single plain answer.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import pairwise, permutations
from statistics import fmean
from typing import NamedTuple

from shrike_avqa.annotation.vocabulary import PLACES
from shrike_avqa.pipeline.data.spelling import NUMBERS
from shrike_avqa.pipeline.synthesis.performance import Performance, Player

ORDINALS = ("first", "second", "third", "fourth")
PLAINLY_LOUDER_DB = 2.5  # on average, and louder in three seconds of four


class Asked(NamedTuple):
    """A question whose answer follows from the performance."""

    type: tuple[str, str]
    template: str
    values: Sequence[str]
    answer: str


Fact = tuple[str, Sequence[str], str | int | bool]  # template, values and answer


def quiz(performance: Performance, instruments: Sequence[str]) -> Iterator[Asked]:
    """`instruments` are those that may be asked about, in the performance or not."""
    seen, heard = performance.seen, performance.heard
    # Players are spoken of by their instrument, or their place, only where no other shares it.
    named = [p for p in seen if [q.instrument for q in seen].count(p.instrument) == 1]
    placed = [p for p in seen if [q.place for q in seen].count(p.place) == 1]
    types = {
        ("Audio", "Counting"): _sounds(heard, instruments),
        ("Audio", "Comparative"): _named_comparisons(named),
        ("Visual", "Counting"): _sights(seen, instruments),
        ("Visual", "Location"): _neighbours(seen, named),
        ("Audio-Visual", "Counting"): _sounding(seen, instruments),
        ("Audio-Visual", "Existential"): _existence(performance, named),
        ("Audio-Visual", "Comparative"): _placed_comparisons(placed),
    }
    if all(player.place for player in heard):
        types["Audio-Visual", "Location"] = _sources(seen, heard, named, placed)
        types["Audio-Visual", "Temporal"] = _entries(heard, named)
    for type, facts in types.items():
        for template, values, answer in facts:
            if isinstance(answer, bool):
                answer = "yes" if answer else "no"
            yield Asked(
                type, template, values, NUMBERS[answer] if isinstance(answer, int) else answer
            )


def _presence(one: str, two: str, there: set[str], instruments: Sequence[str]) -> Iterator[Fact]:
    yield from ((one, [name], name in there) for name in instruments)
    for pair in permutations(instruments, 2):
        if there.intersection(pair):
            yield two, pair, there.issuperset(pair)


def _sounds(heard: list[Player], instruments: Sequence[str]) -> Iterator[Fact]:
    one, two = "Is there a <Object> sound?", "Are there <Object> and <Object> sound?"
    yield from _presence(one, two, {player.instrument for player in heard}, instruments)
    yield "How many musical instruments were heard throughout the video?", [], len(heard)


def _sights(seen: list[Player], instruments: Sequence[str]) -> Iterator[Fact]:
    counts = Counter(player.instrument for player in seen)
    one = "Is there a <Object> in the entire video?"
    two = "Are there <Object> and <Object> instruments in the video?"
    yield from _presence(one, two, set(counts), instruments)
    yield "How many types of musical instruments appeared in the entire video?", [], len(counts)
    for name in instruments:
        yield "How many <Object> are in the entire video?", [name], counts[name]


def _sounding(seen: list[Player], instruments: Sequence[str]) -> Iterator[Fact]:
    counts = Counter(player.instrument for player in seen if player.levels)
    yield "How many instruments are sounding in the video?", [], counts.total()
    yield "How many types of musical instruments sound in the video?", [], len(counts)
    template = "How many instruments in the video did not sound from beginning to end?"
    yield template, [], len(seen) - counts.total()
    for name in instruments:
        yield "How many sounding <Object> in the video？", [name], counts[name]


def _existence(performance: Performance, named: list[Player]) -> Iterator[Fact]:
    for player in named:
        if not 0.85 < (share := len(player.levels) / performance.seconds) < 1:
            yield "Is the <Object> in the video always playing?", [player.instrument], share == 1
    if len(shown := {bool(player.place) for player in performance.heard}) == 1:
        yield "Is this sound from the instrument in the video?", [], shown.pop()


def _neighbours(seen: list[Player], named: list[Player]) -> Iterator[Fact]:
    if len({player.instrument for player in seen}) == 1:
        yield "What kind of musical instrument is it?", [], seen[0].instrument
    for side, end in (("leftest", seen[0]), ("rightest", seen[-1])) if len(seen) > 1 else ():
        yield "What kind of instrument is the <LRer> instrument?", [side], end.instrument
    for side, player, neighbour in _beside(seen):
        if player in named:
            template = "What is the instrument on the <LR> of <Object>?"
            yield template, [side, player.instrument], neighbour.instrument


def _beside(seen: list[Player]) -> Iterator[tuple[str, Player, Player]]:
    for left, right in pairwise(seen):
        yield from (("left", right, left), ("right", left, right))


def _louder(one: Player, other: Player) -> bool | None:
    """While both play. None if they never do, or if it is close."""
    leads = [one.levels[s] - other.levels[s] for s in one.levels.keys() & other.levels.keys()]
    if not leads or abs(fmean(leads)) < PLAINLY_LOUDER_DB:
        return None
    return fmean(leads) > 0 if fmean(d * fmean(leads) > 0 for d in leads) >= 0.75 else None


def _named_comparisons(named: list[Player]) -> Iterator[Fact]:
    for one, other in permutations(named, 2):
        names, lengths = [one.instrument, other.instrument], (len(one.levels), len(other.levels))
        if (louder := _louder(one, other)) is not None:
            yield "Is the <Object> louder than the <Object>?", names, louder
        if lengths[0] == lengths[1] or min(lengths) < 0.8 * max(lengths):
            yield (
                "Is the <Object> playing longer than the <Object>?",
                names,
                lengths[0] > lengths[1],
            )


def _placed_comparisons(placed: list[Player]) -> Iterator[Fact]:
    for one, other in permutations(placed, 2):
        if (louder := _louder(one, other)) is not None and one.place and other.place:
            template = "Is the instrument on the <LR> louder than the instrument on the <LR>?"
            yield template, [one.place, other.place], louder
            template = "Is the <Object> on the <LR> louder than the <Object> on the <LR>?"
            yield template, [one.instrument, one.place, other.instrument, other.place], louder


def _ends(players: list[Player]) -> Iterator[tuple[str, list[Player]]]:
    """Of players in the order of their entries, those who come in first, and those who do last."""
    for word, end in (("first", players[0]), ("last", players[-1])):
        yield word, [player for player in players if min(player.levels) == min(end.levels)]


def _sources(
    seen: list[Player], heard: list[Player], named: list[Player], placed: list[Player]
) -> Iterator[Fact]:
    for player in heard:
        others = [other for other in heard if other is not player]
        for word, wanted in (("loudest", True), ("lowest", False)):
            if (others or wanted) and all(_louder(player, other) is wanted for other in others):
                yield "Where is the <LL> instrument?", [word], str(player.place)
        together = {p.instrument for p in others if p.levels.keys() & player.levels.keys()}
        if player in named and len(together) == 1:
            template = (
                "Which is the musical instrument that sounds at the same time as the <Object>?"
            )
            yield template, [player.instrument], together.pop()
    for word, (end, *tied) in _ends(heard):
        if tied or (word == "last" and len(heard) < 2):
            continue
        for place in PLACES:
            if place in (player.place for player in placed):
                template = "Is the <FL> sound coming from the <LR> instrument?"
                yield template, [word, place], end.place == place
        for side, player, neighbour in _beside(seen):
            if player is end:
                template = "What is the <LR> instrument of the <FL> sounding instrument?"
                yield template, [side, word], neighbour.instrument


def _entries(heard: list[Player], named: list[Player]) -> Iterator[Fact]:
    entries = [min(player.levels) for player in heard]
    for ordinal, player, entry in zip(ORDINALS, heard, entries, strict=False):
        if entries.count(entry) == 1:
            yield "What is the <TH> instrument that comes in?", [ordinal], player.instrument
        before = {p.instrument for p in heard if min(p.levels) < entry}
        after = {p.instrument for p in heard if min(p.levels) > entry}
        for word, kinds in (("before", before), ("after", after)):
            if player in named and len(kinds) == 1:
                template = "Which instrument makes sounds <BA> the <Object>?"
                yield template, [word, player.instrument], kinds.pop()
    for word, (end, *tied) in _ends(heard):
        if not tied and (word == "first" or len(heard) > 1):
            yield "Where is the <FL> sounding instrument?", [word], str(end.place)
    for kind in sorted({player.instrument for player in heard}):
        if len(twins := [player for player in heard if player.instrument == kind]) == 2:
            for word, (end, *tied) in _ends(twins):
                answer = "simultaneously" if tied else str(end.place)
                yield "Which <Object> makes the sound <FL>?", [kind, word], answer
