"""A video's graphs, second by second, as the players that they speak of."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from statistics import fmean

from shrike_avqa.annotation.schema import Annotation, Segment
from shrike_avqa.annotation.vocabulary import PERSON, PLACES, SCENE, class_of, number_of

# A player whom one segment alone names is a slip, unless it is this share of them all.
PASSING = 0.25


@dataclass(eq=False)
class Player:
    """One instrument, through the whole video."""

    instrument: str
    seen: bool = True
    places: Counter[str] = field(default_factory=Counter)
    playing: set[int] = field(default_factory=set)  # seconds
    louder: Counter["Player"] = field(default_factory=Counter)  # in how many segments, than whom
    left_of: Counter["Player"] = field(default_factory=Counter)

    @property
    def place(self) -> str | None:
        """The commonest."""
        return self.places.most_common(1)[0][0] if self.places else None


@dataclass(frozen=True)
class Band:
    """Those who are seen come first, from left to right."""

    players: Sequence[Player]
    seconds: Sequence[int]  # those that have a graph
    hears: bool  # whether the graphs tell playing from holding
    doubt: float  # the annotator's own, on average
    by_loudness: frozenset[str] = frozenset()  # instruments that play whenever anything sounds

    def spans(self, player: Player) -> list[tuple[int, int]]:
        """When they play: the first second of each stretch, and the one after its last."""
        spans: list[tuple[int, int]] = []
        for before, second in zip([None, *self.seconds], self.seconds, strict=False):
            if second in player.playing:
                spans.append((spans.pop()[0] if before in player.playing else second, second + 1))
        return spans


def read_band(annotation: Annotation) -> Band:
    """From any annotator's graphs, sparse or dense. Failed segments tell nothing."""
    segments = [segment for segment in annotation.segments if segment.status == "ok"]
    named = [*map(_names, segments)]
    least = min(2, PASSING * len(segments))
    counts: Counter[tuple[str, int]] = Counter()
    for segment, names in zip(segments, named, strict=True):
        weight = 2 if segment.corrected else 1  # What a person has written is no slip.
        counts.update({(kind, n): weight for kind in names for n in range(len(names[kind]))})
    kinds: defaultdict[str, list[Player]] = defaultdict(list)
    for kind, _ in sorted(key for key, count in counts.items() if count >= least):
        kinds[kind].append(Player(kind))

    # The segments that have the most come first, since their places tell who is who in the others.
    unseen: dict[str, Player] = {}
    for segment, names in sorted(
        zip(segments, named, strict=True), key=lambda pair: -sum(map(len, pair[1].values()))
    ):
        _note(segment, _identify(segment, names, kinds))
        for name in segment.evidence.unseen if segment.evidence else ():
            unseen.setdefault(name, Player(name, seen=False)).playing.add(segment.second)

    seen = sorted((player for same in kinds.values() for player in same), key=_position)
    acts = any(t.predicate in ("play", "hold") for s in segments for t in s.triplets)
    hears = acts or (not seen and (not annotation.annotator or annotation.annotator.hears_audio))
    evidence = [segment.evidence for segment in segments if segment.evidence]
    doubt = fmean([one.doubt for one in evidence] or [0])
    by_loudness = frozenset(name for one in evidence for name in one.by_loudness)
    seconds = sorted(segment.second for segment in segments)
    return Band([*seen, *unseen.values()], seconds, hears, doubt, by_loudness)


def _names(segment: Segment) -> dict[str, list[str]]:
    """The instruments that it speaks of, by kind and in the order of their numbers."""
    names = defaultdict(list)
    for name in sorted({name for s, _, o in segment.triplets for name in (s, o)}, key=number_of):
        if class_of(name) not in (PERSON, SCENE):
            names[class_of(name)].append(name)
    return names


def _identify(
    segment: Segment, names: dict[str, list[str]], kinds: dict[str, list[Player]]
) -> dict[str, Player]:
    """Numbers start anew in each segment, so two of a kind are told apart by their places."""
    places = {t.subject: t.predicate for t in segment.triplets if t.object == SCENE}
    who = {}
    for kind, own in names.items():
        free = list(kinds.get(kind, ()))
        for name in sorted(own, key=lambda name: _across([places.get(name)]))[: len(free)]:
            there = [player for player in free if player.place == places.get(name)] or free
            if len(own) < len(kinds[kind]):  # One who is out of view is named only while playing.
                there = sorted(there, key=lambda player: -len(player.playing))
            who[name] = there[0]
            free.remove(who[name])
    return who


def _note(segment: Segment, who: dict[str, Player]) -> None:
    for subject, predicate, target in segment.triplets:
        one, other = who.get(subject), who.get(target)
        if predicate == "play" and other:
            other.playing.add(segment.second)
        elif one and target == SCENE:
            one.places[predicate] += 1
        elif one and other and predicate == "louder":
            one.louder[other] += 1
        elif one and other:
            left, right = (one, other) if predicate == "left" else (other, one)
            left.left_of[right] += 1


def _across(places: Iterable[str | None]) -> float:
    return fmean([PLACES.index(place) for place in places if place] or [1])


def _position(player: Player) -> tuple[float, int]:
    ahead = sum(count > other.left_of[player] for other, count in player.left_of.items())
    return _across([player.place]), -ahead
