"""Write pictures and sound as a video file."""

from collections.abc import Iterable
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from shrike_avqa.features.video.timeline import SAMPLE_RATE

HISS = 2e-4


def film(
    path: Path,
    frames: Iterable[Image.Image],
    frame_rate: int,
    sound: NDArray[np.float64],
    random: np.random.Generator,
) -> None:
    """An mp4 of RGB frames, and of seconds of sound `[seconds, SAMPLE_RATE]` over a faint hiss."""
    samples = random.normal(sound, HISS).clip(-1, 1).astype(np.float32).reshape(1, -1)
    with av.open(str(path), "w") as container:
        video = container.add_stream("libx264", frame_rate, {"preset": "ultrafast", "threads": "1"})
        audio = container.add_stream("aac", SAMPLE_RATE, {"aac_coder": "fast"}, layout="mono")
        for number, frame in enumerate(frames):
            if not number:
                video.width, video.height, video.pix_fmt = *frame.size, "yuv420p"
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.asarray(frame), "rgb24")))
        whole = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
        whole.sample_rate, whole.pts = SAMPLE_RATE, 0
        container.mux([*audio.encode(whole), *audio.encode(None), *video.encode(None)])
