"""Answer a query from a video's players."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from shrike_avqa.annotation.reading.band import Band, Player
from shrike_avqa.annotation.reading.query import Query, Who
from shrike_avqa.annotation.reading.ranking import AS_LONG, lead, ranked
from shrike_avqa.annotation.vocabulary import family_of
from shrike_avqa.features.video.timeline import clock

NUMBERS = "zero one two three four five six seven eight nine ten"
TIE = "simultaneously"
TIES = {
    "early": "come in together",
    "ending": "stop together",
    "long": "play about as long",
    "loud": "are not told apart by loudness",
}


class Reading(NamedTuple):
    """What the graphs say. With a `reason` they cannot tell, and `answer` is at best a guess."""

    answer: str | None
    reason: str | None = None
    firmness: float = 1.0  # from 0 for a tie, to 1
    about: Sequence[Player] = ()  # those whom the answer rests on


class _CannotTell(Exception):
    """Its text is the reason."""


def read_answer(query: Query, band: Band) -> Reading:
    """On true graphs, any answer that it gives without a reason is exact."""
    reader = _Reader(query, band)
    try:
        if not band.seconds:
            raise _CannotTell("No segment of this video has a scene graph.")
        if uses_ears(query) and not band.hears:
            raise _CannotTell("These graphs were made without sound.")
        found = getattr(reader, f"answer_{query.form}")()
    except _CannotTell as error:
        is_closed = query.form in ("compare", "is", "always", "together") and band.hears
        return Reading("no" if is_closed else None, reader.reason or str(error), 0)
    if isinstance(found, bool):
        found = "yes" if found != query.negated else "no"
    return Reading(found, reader.reason, reader.firmness, reader.about)


def uses_ears(query: Query) -> bool:
    """Whether the answer hangs on who sounds, and not only on who is where."""
    by_eye = query.form in ("exists", "count", "what", "where", "beside", "compare")
    is_placed = query.form in ("what", "where", "beside") and bool(query.who)
    return (
        not by_eye
        or query.measure not in (None, "left")
        or (query.sense != "seen" and not is_placed)
    )


def spoken(name: str) -> str:
    """An instrument, in a sentence."""
    return "something else" if name == "other" else name.replace("_", " ")


class _Reader:
    """A method for each form. Where the question takes too much for granted, it notes a reason."""

    def __init__(self, query: Query, band: Band) -> None:
        self.query, self.band = query, band
        self.seen = [player for player in band.players if player.seen]
        self.reason: str | None = None
        self.firmness = 1.0
        self.about: list[Player] = []

    def answer_exists(self) -> bool:
        found = [[p for p in self._sensed() if _fits(p, who)] for who in self.query.who]
        self.about = [player for players in found for player in players]
        if not (is_there := any(found) if self.query.either else all(found)):
            self._note_stranger()
        return is_there

    def answer_count(self) -> str:
        wanted = self.query.who or (Who(),)
        self.about = [p for p in self._sensed() if any(_fits(p, who) for who in wanted)]
        self._note_stranger()
        count = len({p.instrument for p in self.about} if self.query.kinds else self.about)
        return dict(enumerate(NUMBERS.split())).get(count, "more than ten")

    def answer_source(self) -> bool:
        own, other = (sum(len(p.playing) for p in self.band.players if p.seen == s) for s in (1, 0))
        if not own + other:
            raise _CannotTell("Nothing is heard.")
        self.firmness = abs(own - other) / (own + other)
        return own >= other

    def answer_always(self) -> bool:
        share = len((player := self._named()[0]).playing) / len(self.band.seconds)
        if not share and self.query.negated:
            self.reason = self.reason or f"The {spoken(player.instrument)} is never heard."
        self.firmness = min(1, 0.5 + 2 * abs(share - AS_LONG))
        return share >= AS_LONG

    def answer_together(self) -> bool:
        return bool(set.intersection(*(player.playing for player in self._named())))

    def answer_compare(self) -> bool:
        assert self.query.measure
        one, other = self._named()[:: 1 if self.query.rank >= 0 else -1]
        gap = lead(self.band, self.query.measure, one, other)
        if self.query.measure == "loud" and not gap:
            self.reason = self.reason or "The graphs do not say which is louder."
            return len(one.playing) > len(other.playing)
        self.firmness = abs(gap) or 0.5
        return gap > 0

    def answer_is(self) -> bool:
        (player,) = self._named()
        best = self._best(self._sounding())
        self._note_tie(best)
        return player is best[0]

    def answer_what(self) -> str:
        if self.query.measure:
            best = self._best(self._named() if len(self.query.who) > 1 else self._sounding())
            self._note_tie(best)
            return best[0].instrument
        if self.query.who and self.query.sense != "silent":
            return self._named()[0].instrument
        self._note_stranger()
        fitting = (p for p in self._sensed() if all(_fits(p, who) for who in self.query.who))
        self.about = [player for player in fitting if player.instrument != "other"]
        if not self.about:
            state = "silent" if self.query.sense == "silent" else "heard"
            self.reason = self.reason or f"No such instrument is {state if self.seen else 'seen'}."
            if not self.seen:
                raise _CannotTell(self.reason)
        return _listed(self.about or self.seen)

    def answer_where(self) -> str:
        kind = self.query.who[0].instrument if self.query.who else None
        if self.query.measure:
            twins = [p for p in self.seen if p.instrument == kind]
            twins = [player for player in twins if player.playing] or twins
            if kind and not twins:
                twins = self._named()
            best = self._best(twins or self._sounding(seen=True))
            if len(best) > 1 and kind and self.query.measure in ("early", "ending"):
                return TIE
            self._note_tie(best)
        elif not (best := self._named() if kind else self._sensed()):
            raise _CannotTell("Every instrument sounds.")
        if not best[0].place:
            raise _CannotTell(f"No shot shows where the {spoken(best[0].instrument)} stands.")
        return best[0].place

    def answer_when(self) -> str:
        if not (spans := self.band.spans(player := self._named()[0])):
            raise _CannotTell(f"The {spoken(player.instrument)} is never heard.")
        return clock(spans[-1][1] if self.query.measure else spans[0][0])

    def answer_beside(self) -> str:
        if self.query.who:
            anchor = self._named()[0]
        else:
            self._note_tie(best := self._best(self._sounding(seen=True)))
            anchor = best[0]
        at, side = self.seen.index(anchor), self.query.side
        left, right = self.seen[:at][-1:], self.seen[at + 1 :][:1]
        found = {"left": left, "right": right}.get(side or "", left + right)
        return self._others(found, left + right, f"on that side of the {spoken(anchor.instrument)}")

    def answer_with(self) -> str:
        anchor = self._named()[0]
        others = [player for player in self.band.players if player is not anchor]
        others.sort(key=lambda player: (not player.seen, -len(player.playing & anchor.playing)))
        found = [player for player in others if player.playing & anchor.playing]
        return self._others(found, others, f"playing with the {spoken(anchor.instrument)}")

    def answer_before(self, sign: int = 1) -> str:
        anchor = self._named()[0]
        others = [player for player in self.seen if player is not anchor]
        gaps = {p: sign * lead(self.band, "early", p, anchor) for p in others if p.playing}
        found = sorted((player for player in gaps if gaps[player] > 0), key=gaps.__getitem__)
        how = f"coming in {self.query.form} the {spoken(anchor.instrument)}"
        return self._others(found[:1], [*gaps, *others], how)

    def answer_after(self) -> str:
        return self.answer_before(-1)

    def _note_stranger(self) -> None:
        """A sound that the annotator could not name may be the very one that is asked about."""
        heard = {second for player in self.band.players for second in player.playing}
        strange = [p for p in self.band.players if p.instrument == "other" and not p.seen]
        if self.query.sense == "heard" and strange and 2 * len(strange[0].playing) > len(heard):
            self.reason = "Something is heard that is not seen, and the graphs do not name it."

    def _others(self, found: list[Player], otherwise: list[Player], how: str) -> str:
        if not found:
            self.reason = self.reason or f"Nobody is {how}."
            if not (found := otherwise[:1]):
                raise _CannotTell(self.reason)
        self.about += found
        return _listed(found)

    def _sensed(self) -> list[Player]:
        return {
            "seen": self.seen,
            "sounding": [player for player in self.seen if player.playing],
            "silent": [player for player in self.seen if not player.playing],
            "heard": [player for player in self.band.players if player.playing],
        }[self.query.sense]

    def _sounding(self, seen: bool = False) -> list[Player]:
        """Those who can be ranked by their sound."""
        players = [
            p for p in self.band.players if p.playing and (p.seen or p.instrument != "other")
        ]
        players = [player for player in players if player.seen or not seen]
        if len(players) <= max(self.query.rank, -1 - self.query.rank):
            self.reason = self.reason or f"{len(players) or 'None'} of the instruments seen sound."
            players = self.seen
        return players

    def _best(self, players: list[Player]) -> list[Player]:
        assert self.query.measure
        if not players:
            raise _CannotTell("No player is seen.")
        rank = max(-len(players), min(self.query.rank, len(players) - 1))
        best, self.firmness = ranked(self.band, self.query.measure, players, rank)
        self.about += [player for player in players if player not in self.about]
        return best

    def _note_tie(self, best: list[Player]) -> None:
        if len(best) > 1 and self.query.measure and not self.reason:
            names = " and the ".join(spoken(player.instrument) for player in best)
            self.reason = f"The {names} {TIES[self.query.measure]}."

    def _named(self) -> list[Player]:
        """A player for each that the question names. For one who is absent, the likeliest other."""
        found: dict[int, Player] = {}
        for n, who in enumerate(self.query.who):
            fitting = [p for p in self.seen if _fits(p, who) and p not in found.values()]
            if fitting:
                found[n] = max(fitting, key=lambda player: len(player.playing))
            if len(fitting) > 1:
                what = spoken(who.instrument or "player")
                self.reason = f"There is more than one {what}{' there' * bool(who.place)}."
        for n, who in enumerate(self.query.who):
            if n not in found:
                side = f" {'in' if who.place == 'middle' else 'on'} the {who.place}"
                lacking = (
                    f"No {spoken(who.instrument or 'player')} is seen{side * bool(who.place)}."
                )
                self.reason = self.reason or lacking
                if not (free := [player for player in self.seen if player not in found.values()]):
                    raise _CannotTell(lacking)
                found[n] = max(free, key=lambda player: _likeness(player, who))
        self.about = [found[n] for n in sorted(found)]
        return list(self.about)


def _fits(player: Player, who: Who) -> bool:
    return who.instrument in (None, player.instrument) and who.place in (None, player.place)


def _likeness(player: Player, who: Who) -> tuple[bool, bool, bool]:
    is_relative = player.instrument in family_of([who.instrument or ""])
    return player.instrument == who.instrument, player.place == who.place, is_relative


def _listed(players: Sequence[Player]) -> str:
    return " and ".join(Counter(player.instrument for player in players))
