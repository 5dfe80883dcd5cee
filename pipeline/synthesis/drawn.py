"""The demo's troupe: drawings of instruments, with a made-up voice for each."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from shrike_avqa.annotation.lineup import places_of
from shrike_avqa.annotation.vocabulary import PLACES
from shrike_avqa.features.video.timeline import SAMPLE_RATE
from shrike_avqa.pipeline.data.videos import Origin
from shrike_avqa.pipeline.synthesis.drawings import draw_instrument
from shrike_avqa.pipeline.synthesis.film import film
from shrike_avqa.pipeline.synthesis.performance import Performance, compose

WIDTH, HEIGHT, FRAME_RATE = 480, 270, 4
SECONDS = (6, 9)  # the shortest and the longest video


class Timbre(NamedTuple):
    """Notes made of decaying partials, with some noise."""

    pitch: float  # of the lowest note, in hertz
    partials: dict[float, float]  # the strength at each multiple of the pitch
    decay: float  # a second
    notes: int  # a second
    noise: float = 0.0


TIMBRES = {
    "drum": Timbre(130, {1: 1, 1.6: 0.4}, 14, 4, noise=0.12),
    "acoustic_guitar": Timbre(196, {1: 1, 2: 0.5, 3: 0.2}, 3, 2),
    "piano": Timbre(523, {1: 1, 2: 0.3}, 4, 4),
    "trumpet": Timbre(349, {2: 0.5, 3: 0.9, 4: 1, 5: 0.7}, 0, 1),
    "banjo": Timbre(392, {1: 0.3, 6: 0.7, 7: 0.9, 8: 1, 9: 0.6}, 12, 8),
    "xylophone": Timbre(1568, {1: 1, 3: 0.7}, 20, 5),
}
SCALE = (0, 2, 4)  # semitones above the pitch


class Drawn:
    """One to three different instruments, and no people."""

    origin: Origin = "generated"

    def instruments(self, split: str) -> list[str]:
        return list(TIMBRES)

    def perform(self, split: str, random: np.random.Generator, path: Path) -> Performance:
        count = int(random.choice([1, 2, 3], p=[0.25, 0.5, 0.25]))
        places = places_of(random.random(count).tolist())
        cast = zip(random.permutation(list(TIMBRES)).tolist(), places, strict=False)
        performance = compose(int(random.integers(SECONDS[0], SECONDS[1] + 1)), [*cast], random)
        film_drawings(performance, random, path)
        return performance


def film_drawings(performance: Performance, random: np.random.Generator, path: Path) -> None:
    """Write its video."""
    film(path, _frames(performance, random), FRAME_RATE, play(performance, random), random)


def play(performance: Performance, random: np.random.Generator) -> NDArray[np.float64]:
    """The performance's sound, `[seconds, SAMPLE_RATE]`."""
    sound = np.zeros((performance.seconds, SAMPLE_RATE))
    for player in performance.players:
        timbre = TIMBRES[player.instrument]
        time = np.arange(SAMPLE_RATE // timbre.notes) / SAMPLE_RATE
        envelope = np.exp(-timbre.decay * time) * np.minimum(1, np.minimum(time, time[::-1]) * 200)
        notes = []
        for semitones in SCALE:
            phase = 2 * np.pi * timbre.pitch * 2 ** (semitones / 12) * time
            tone = sum(strength * np.sin(n * phase) for n, strength in timbre.partials.items())
            note = envelope * (tone + random.normal(0, timbre.noise, len(time)))
            notes.append(note / note.std() / 2)
        for second, level in player.levels.items():
            sound[second] += random.choice(notes, timbre.notes).ravel() * 10 ** (level / 20)
    return sound


def _frames(performance: Performance, random: np.random.Generator) -> Iterator[Image.Image]:
    """Every instrument sways, so that only the sound tells which are playing."""
    stage = Image.new("RGB", (WIDTH, HEIGHT), tuple(random.integers(190, 256, 3).tolist()))
    floor = int(random.integers(205, 240))
    stage.paste(tuple(random.integers(150, 215, 3).tolist()), (0, floor, WIDTH, HEIGHT))
    figures = []
    for player in performance.seen:
        side = int(random.integers(132, 156))
        picture = draw_instrument(player.instrument).rotate(
            random.uniform(-8, 8), Image.Resampling.BICUBIC
        )
        centre = WIDTH * (PLACES.index(player.place) + 0.5) / 3 + random.uniform(-5, 5)
        corner = int(centre - side / 2), floor - side - int(random.integers(-10, 30))
        figures.append((picture.resize((side, side), Image.Resampling.LANCZOS), corner))
    for number in range(performance.seconds * FRAME_RATE):
        frame = stage.copy()
        for phase, (picture, (x, y)) in enumerate(figures):
            frame.paste(picture, (x, y + round(3 * np.sin(number + 2 * phase))), picture)
        yield frame
