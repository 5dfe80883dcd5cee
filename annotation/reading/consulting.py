"""Put a typed question to a video's graphs: the answer, how sure it is, and the evidence."""

from math import exp
from typing import NamedTuple

from shrike_avqa.annotation.reading.answers import Reading, read_answer, spoken, uses_ears
from shrike_avqa.annotation.reading.band import Band, Player
from shrike_avqa.annotation.reading.query import Query
from shrike_avqa.annotation.reading.wording import Unclear, understand
from shrike_avqa.features.video.timeline import clock

# The log odds that `zero_shot`'s graphs answer rightly, as the sum of those terms that apply.
# They are a logistic regression on the training and validation splits of docs/ensembles.md.
ODDS = {
    "always": 2.1,
    "yes or no": 0.5,
    "by ear": -0.6,
    "a guess": -0.9,
    "with nobody seen": -1.1,
    "for a tie, and less as it is plainer": -0.6,
    "times the annotator's doubt": -1.9,
}
MOST_SPANS = 3


class Consulted(NamedTuple):
    """One question about one video."""

    query: Query | None  # None if graphs cannot settle it
    band: Band
    reading: Reading

    @property
    def terms(self) -> list[float]:
        """How far each of `ODDS` applies."""
        reading = self.reading
        is_closed, by_ear = reading.answer in ("yes", "no"), self.query and uses_ears(self.query)
        is_guess = reading.reason or (by_ear and self.band.by_loudness)
        holds = (True, is_closed, by_ear, is_guess, not any(p.seen for p in self.band.players))
        return [*map(bool, holds), 1 - reading.firmness, self.band.doubt]

    @property
    def confidence(self) -> float:
        """The chance that the reading's answer is right."""
        odds = sum(weight * term for weight, term in zip(ODDS.values(), self.terms, strict=True))
        return round(1 / (1 + exp(-odds)), 4) if self.reading.answer else 0.0

    @property
    def evidence(self) -> str | None:
        """Who is where and plays when, in a line, and who is louder if that was asked."""
        if self.query is None:
            return None
        band, about = self.band, self.reading.about
        parts = [describe(band, player) for player in band.players if player in about or not about]
        if self.query.measure == "loud":
            parts += [
                f"{_name(one, band)} is louder than {_name(other, band)} in {wins} of "
                f"{wins + other.louder[one]} seconds"
                for one in about
                for other in about
                if (wins := one.louder[other]) > other.louder[one]
            ]
        return "; ".join(parts) or "no player is seen"


def consult(text: str, band: Band, instruments: tuple[str, ...]) -> Consulted:
    """`instruments` are those that the annotator could have named."""
    if isinstance(query := understand(text, instruments), Unclear):
        return Consulted(None, band, Reading(None, query.reason, 0))
    return Consulted(query, band, read_answer(query, band))


def describe(band: Band, player: Player) -> str:
    """As `violin, left, plays 0:00–0:41`."""
    spans = [f"{clock(start)}–{clock(end)}" for start, end in band.spans(player)]
    if len(spans) > MOST_SPANS:
        spans = [f"on and off, {spans[0].partition('–')[0]}–{spans[-1].partition('–')[2]}"]
    doing = f"plays {' and '.join(spans)}" if spans else "silent" * band.hears
    doing += " by loudness alone" * (player.instrument in band.by_loudness)
    where = player.place if player.seen else "not seen"
    return ", ".join(filter(None, (spoken(player.instrument), where, doing)))


def _name(player: Player, band: Band) -> str:
    has_twin = [other.instrument for other in band.players].count(player.instrument) > 1
    return f"{player.place} " * bool(has_twin and player.place) + spoken(player.instrument)
