"""From what each shot shows to who is in the video, kept apart through cuts and close-ups."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from shrike_avqa.annotation.eyes.players import Sighting
from shrike_avqa.annotation.lineup import places_of

# In logits, beside the eyes'.
EARS_SAY = 0.7
DOUBTFUL_PLAYER = 2.5  # the odds that it takes where the detector is not sure of a person
MET_BEFORE = 2.0  # that an instrument of a longer shot is the one in this
GLIMPSED = 2.5  # against a new instrument that only a short shot shows
SHORT = 0.2  # of the video
HEARD = 1.2  # the ears' support from which an instrument that nobody is seen at is being played


class Member(NamedTuple):
    """A player, as one shot knows them."""

    kind: int  # among the instruments
    doubt: float
    looks: Tensor  # the eyes' logits, which tell two of a kind apart
    place: str | None = None
    in_view: bool = True


def cast_shots(
    shots: Sequence[Sequence[Sighting]], shares: Sequence[float], support: Tensor
) -> list[list[Member]]:
    """Every player of the video, for each shot, and then for a frame that shows nothing.

    `shots` are the longest first, `shares` their parts of the video, and `support` the ears' log
    odds for each instrument.
    """
    met, named = torch.zeros_like(support, dtype=torch.bool), []
    for sightings, share in zip(shots, shares, strict=True):
        lean = MET_BEFORE * met - GLIMPSED * ~met * (share < SHORT and bool(met.any()))
        named.append(members := _name(sightings, lean + EARS_SAY * support, support))
        met[[member.kind for member in members]] = True
    return [_on_stage(members, named) for members in (*named, [])]


def _name(sightings: Sequence[Sighting], lean: Tensor, support: Tensor) -> list[Member]:
    """The plainest first. Sound and earlier shots vouch for one player of a kind, not for two."""
    members: dict[float, Member] = {}
    taken: set[int] = set()
    for sighting in sorted(
        sightings, key=lambda s: (s.sure, s.attended, s.logits.max()), reverse=True
    ):
        logits = sighting.logits + lean
        kind = int(logits.argmax())
        is_second = bool(taken & {kind, int(sighting.logits.argmax())})
        odds = sighting.logits[kind] if is_second else logits[kind]
        # A doubtful second of a kind is a part of the first: a hand, or one drum of a kit.
        if odds < (0 if sighting.sure else DOUBTFUL_PLAYER) or (is_second and not sighting.sure):
            continue
        # An instrument with nobody at it is furniture, unless it is heard.
        if sighting.attended or support[kind] > HEARD:
            taken.add(kind)
            doubt = 1 - float(logits.softmax(dim=0)[kind] * odds.sigmoid())
            members[sighting.centre] = Member(kind, doubt, sighting.logits)
    people = sorted({*members, *(sighting.centre for sighting in sightings if sighting.sure)})
    places = dict(zip(sorted(members), places_of(sorted(members)), strict=True))
    # With people on both sides, someone at the picture's centre is in the middle.
    places |= {c: "middle" for c in people[1:-1] if c in members and places_of([c]) == ["middle"]}
    return [members[centre]._replace(place=place) for centre, place in places.items()]


def _on_stage(members: list[Member], shots: Sequence[list[Member]]) -> list[Member]:
    """A shot of some of a wider one's players is a close-up, in which they keep their places.

    Instruments that only unrelated shots show have no place, but may still be heard.
    """
    wider = [other for other in shots if _kinds(members) < _kinds(other)]
    stage = members
    if wider:
        stage = [member._replace(in_view=False) for member in max(wider, key=len)]
        for member in members:
            twins = [n for n, m in enumerate(stage) if m.kind == member.kind and not m.in_view]
            at = min(twins, key=lambda n: float((stage[n].looks - member.looks).std()))
            stage[at] = stage[at]._replace(in_view=True)
    others = {m.kind: m for other in shots for m in other if m.kind not in _kinds(stage)}
    return [*stage, *(member._replace(place=None, in_view=False) for member in others.values())]


def _kinds(members: Sequence[Member]) -> Counter[int]:
    return Counter(member.kind for member in members)
