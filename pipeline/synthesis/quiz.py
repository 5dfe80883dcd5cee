"""Questions of MUSIC-AVQA's nine types about a performance, in that data set's templates."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from shrike_avqa.pipeline.synthesis.performance import BAND, Performance

NUMBERS = ("zero", "one", "two", "three")


class Asked(NamedTuple):
    """A question whose answer follows from the performance."""

    modality: str
    kind: str
    template: str
    values: Sequence[str]
    answer: str | bool


def quiz(performance: Performance, random: np.random.Generator) -> Iterator[Asked]:
    """About eighteen questions; fewer for a solo."""

    players, heard = performance.players, performance.heard
    for modality, template, group in (
        ("Audio", "Is there a <Object> sound?", heard),
        ("Visual", "Is there a <Object> in the entire video?", players),
    ):
        present = [player.instrument for player in group]
        for names in (present, [name for name in BAND if name not in present]):
            name = str(random.choice(names))
            yield Asked(modality, "Counting", template, [name], name in present)
    for modality, template, count in (
        ("Audio", "How many musical instruments were heard throughout the video?", len(heard)),
        (
            "Visual",
            "How many types of musical instruments appeared in the entire video?",
            len(players),
        ),
        ("Audio-Visual", "How many instruments are sounding in the video?", len(heard)),
        (
            "Audio-Visual",
            "How many instruments in the video did not sound from beginning to end?",
            len(players) - len(heard),
        ),
    ):
        yield Asked(modality, "Counting", template, [], NUMBERS[count])

    for player in players:
        always = len(player.sounding) == performance.seconds
        template = "Is the <Object> in the video always playing?"
        yield Asked("Audio-Visual", "Existential", template, [player.instrument], always)
    loudest = max(heard, key=lambda player: player.level)
    yield Asked(
        "Audio-Visual", "Location", "Where is the <LL> instrument?", ["loudest"], loudest.place
    )
    template = "Where is the <FL> sounding instrument?"
    yield Asked("Audio-Visual", "Temporal", template, ["first"], heard[0].place)
    for order, player in zip(("first", "second"), heard, strict=False):
        template = "What is the <TH> instrument that comes in?"
        yield Asked("Audio-Visual", "Temporal", template, [order], player.instrument)

    if len(players) == 1:
        yield Asked(
            "Visual",
            "Location",
            "What kind of musical instrument is it?",
            [],
            players[0].instrument,
        )
    else:
        for side, player in (("leftest", players[0]), ("rightest", players[-1])):
            template = "What kind of instrument is the <LRer> instrument?"
            yield Asked("Visual", "Location", template, [side], player.instrument)
    if len(heard) > 1:
        one, other = (heard[i] for i in random.permutation(len(heard))[:2])
        names, louder = [one.instrument, other.instrument], one.level > other.level
        yield Asked(
            "Audio", "Comparative", "Is the <Object> louder than the <Object>?", names, louder
        )
        if len(one.sounding) != len(other.sounding):
            template = "Is the <Object> playing longer than the <Object>?"
            yield Asked(
                "Audio", "Comparative", template, names, len(one.sounding) > len(other.sounding)
            )
        template = "Is the instrument on the <LR> louder than the instrument on the <LR>?"
        yield Asked("Audio-Visual", "Comparative", template, [other.place, one.place], not louder)
