"""What the graphs say to each question, as the tensors that the arbiter takes."""

from collections.abc import Sequence
from math import log

import torch

from shrike_avqa.annotation.reading.band import Player
from shrike_avqa.annotation.reading.consulting import ODDS, Consulted
from shrike_avqa.annotation.reading.query import Measure, Query
from shrike_avqa.annotation.reading.ranking import lead
from shrike_avqa.annotation.vocabulary import PLACES, family_of
from shrike_avqa.models.arbiter import Testimony
from shrike_avqa.pipeline.data.spelling import answer_key

MOST_PLAYERS = 6
MEASURES: tuple[Measure, ...] = ("loud", "early", "long")
CUES, TRAITS = len(ODDS) + 3, len(PLACES) + len(MEASURES) + 10


def form_of(query: Query) -> str:
    """Questions of one form differ only in the instruments and places that they name."""
    named = ["+".join(part for part in who._fields if getattr(who, part)) for who in query.who]
    flags = [name for name in ("kinds", "either", "negated") if getattr(query, name)]
    how = [query.measure, str(query.rank)] if query.measure else [query.sense]
    return " ".join([query.form, *how, *named, *flags])


def testimony(
    found: Sequence[Consulted], forms: Sequence[str], answers: Sequence[str]
) -> Testimony:
    """A question of none of the `forms`, or about a video with no graphs, has form 0."""
    form_numbers = {form: number for number, form in enumerate(forms, 1)}
    answer_numbers = {answer_key(answer): number for number, answer in enumerate(answers, 1)}

    def number(answer: str | None) -> int:
        return answer_numbers.get(answer_key(answer or ""), 0)

    def row(one: Consulted) -> tuple[object, ...]:
        band = one.band
        form = form_numbers.get(form_of(one.query), 0) if one.query and band.seconds else 0
        cast = band.players[: MOST_PLAYERS * bool(form)]
        absent, kinds = MOST_PLAYERS - len(cast), {player.instrument for player in cast}
        cues = [*one.terms, len(cast) - len(kinds), len(cast) / 2, log(1 + len(band.seconds)) / 4]
        traits = [_traits(player, one) for player in cast] + [[0] * TRAITS] * absent
        votes = [(number(p.instrument), number(p.place)) for p in cast] + [(0, 0)] * absent
        return form, number(one.reading.answer), cues, traits, votes

    kinds = (torch.long, torch.long, torch.float, torch.float, torch.long)
    columns = zip(*map(row, found), strict=True)
    return Testimony(*(torch.tensor(c, dtype=kind) for c, kind in zip(columns, kinds, strict=True)))


def _traits(player: Player, found: Consulted) -> list[float]:
    """A lead's sign is turned for a question about the other end: the quietest, the last."""
    assert found.query
    band, who, about = found.band, found.query.who, list(found.reading.about)
    named, sign = (
        {one.instrument for one in who if one.instrument},
        -1 if found.query.rank < 0 else 1,
    )
    leads = [
        sum(lead(band, measure, player, other) for other in band.players) for measure in MEASURES
    ]
    return [
        1,
        *(player.place == place for place in PLACES),
        *(sign * total / max(1, len(band.players) - 1) for total in leads),
        len(player.playing) / len(band.seconds),
        not player.playing,
        not player.seen,
        player.instrument in named,
        player.instrument in family_of(named) - named,
        player.place in {one.place for one in who if one.place},
        about[:1] == [player],
        player in about[1:],
        found.reading.answer in (player.instrument, player.place),
    ]
