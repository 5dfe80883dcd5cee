"""A performance as a video file."""

from pathlib import Path

import av
import numpy as np
from PIL import Image

from shrike_avqa.annotation.vocabulary import PLACES
from shrike_avqa.features.video.timeline import SAMPLE_RATE
from shrike_avqa.pipeline.demo.drawings import draw_instrument
from shrike_avqa.pipeline.demo.performance import Performance
from shrike_avqa.pipeline.demo.timbres import play

WIDTH, HEIGHT, FRAME_RATE = 480, 270, 4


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
