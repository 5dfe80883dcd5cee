"""Steps of a stored clip as pictures and sounds that a page can hold within itself."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from numpy.typing import NDArray
from PIL import Image

from shrike_avqa.features.video.stored import FULL_SCALE, read_clip
from shrike_avqa.features.video.timeline import SAMPLE_RATE, ClipInfo

FRAME_PIXELS, POSTER_PIXELS = 448, 160  # along the longer side
JPEG_QUALITY = 72


@dataclass(frozen=True)
class Footage:
    """A stored clip, as its file or its bytes."""

    info: ClipInfo
    clip: Path | bytes


@dataclass(frozen=True)
class Moment:
    """One segment's frame and, unless the video is silent, its sound, as `data:` addresses."""

    frame: str
    sound: str | None


def moments(picture: Footage, sound: Footage | None) -> list[Moment]:
    """The segments of `picture`, with what the model hears of `sound`: a shorter track loops."""
    steps = picture.info.segments
    seen = heard = read_clip(picture.clip, steps)
    frames = [_jpeg(frame, FRAME_PIXELS) for frame in seen.frames]
    if sound is None or not sound.info.has_sound:
        return [Moment(frame, None) for frame in frames]
    if sound != picture:
        heard = read_clip(sound.clip, [step % len(sound.info.seconds) for step in steps])
    return [Moment(*pair) for pair in zip(frames, map(_flac, heard.sound), strict=True)]


def poster(footage: Footage) -> str:
    """A small picture from the middle, since many videos begin with a title or with black."""
    middle = len(footage.info.seconds) // 2
    return _jpeg(read_clip(footage.clip, [middle]).frames[0], POSTER_PIXELS)


def _jpeg(frame: NDArray[np.uint8], pixels: int) -> str:
    image, file = Image.fromarray(frame), io.BytesIO()
    image.thumbnail((pixels, pixels), Image.Resampling.BILINEAR)
    image.save(file, "JPEG", quality=JPEG_QUALITY)
    return _address("image/jpeg", file)


def _flac(sound: NDArray[np.float32]) -> str:
    """Lossless, so that a person who checks a graph hears just what the annotator did."""
    file, levels = io.BytesIO(), (sound * FULL_SCALE).astype(np.int16)
    soundfile.write(file, levels, SAMPLE_RATE, format="FLAC")
    return _address("audio/flac", file)


def _address(kind: str, file: io.BytesIO) -> str:
    return f"data:{kind};base64,{base64.b64encode(file.getvalue()).decode()}"
