"""A voice for each instrument."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrike_avqa.features.video.timeline import SAMPLE_RATE
from shrike_avqa.pipeline.demo.performance import Performance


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


def play(performance: Performance, random: np.random.Generator) -> NDArray[np.float32]:
    """The performance's sound, over a faint hiss."""
    sound = random.normal(0, 2e-4, (performance.seconds, SAMPLE_RATE))
    for player in performance.players:
        timbre = TIMBRES[player.instrument]
        time = np.arange(SAMPLE_RATE // timbre.notes) / SAMPLE_RATE
        envelope = np.exp(-timbre.decay * time) * np.minimum(1, np.minimum(time, time[::-1]) * 200)
        notes = []
        for semitones in SCALE:
            phase = 2 * np.pi * timbre.pitch * 2 ** (semitones / 12) * time
            tone = sum(strength * np.sin(n * phase) for n, strength in timbre.partials.items())
            note = envelope * (tone + random.normal(0, timbre.noise, len(time)))
            notes.append(note * 10 ** (player.level / 20) / note.std() / 2)
        for second in sorted(player.sounding):
            sound[second] += random.choice(notes, timbre.notes).ravel()
    return sound.ravel().clip(-1, 1).astype(np.float32)
