"""A performance as a video file: its picture, and a voice for each instrument."""

from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from shrike_avqa.annotation.vocabulary import PLACES
from shrike_avqa.features.video.timeline import SAMPLE_RATE
from shrike_avqa.pipeline.synthesis.drawings import draw_instrument
from shrike_avqa.pipeline.synthesis.performance import Performance

WIDTH, HEIGHT, FRAME_RATE = 480, 270, 4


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


def film(performance: Performance, random: np.random.Generator, path: Path) -> None:
    """Write an mp4. Every instrument sways, so that only the sound tells which are playing."""
    stage = Image.new("RGB", (WIDTH, HEIGHT), tuple(random.integers(190, 256, 3).tolist()))
    floor = int(random.integers(205, 240))
    stage.paste(tuple(random.integers(150, 215, 3).tolist()), (0, floor, WIDTH, HEIGHT))
    figures = []
    for player in performance.players:
        side = int(random.integers(132, 156))
        picture = draw_instrument(player.instrument).rotate(
            random.uniform(-8, 8), Image.Resampling.BICUBIC
        )
        centre = WIDTH * (PLACES.index(player.place) + 0.5) / 3 + random.uniform(-5, 5)
        corner = int(centre - side / 2), floor - side - int(random.integers(-10, 30))
        figures.append((picture.resize((side, side), Image.Resampling.LANCZOS), corner))

    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", FRAME_RATE, {"preset": "ultrafast", "threads": "1"})
        video.width, video.height, video.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        audio = container.add_stream("aac", SAMPLE_RATE, {"aac_coder": "fast"}, layout="mono")
        for number in range(performance.seconds * FRAME_RATE):
            frame = stage.copy()
            for phase, (picture, (x, y)) in enumerate(figures):
                frame.paste(picture, (x, y + round(3 * np.sin(number + 2 * phase))), picture)
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.asarray(frame), "rgb24")))
        sound = av.AudioFrame.from_ndarray(play(performance, random)[None], "fltp", "mono")
        sound.sample_rate, sound.pts = SAMPLE_RATE, 0
        container.mux([*audio.encode(sound), *audio.encode(None), *video.encode(None)])
