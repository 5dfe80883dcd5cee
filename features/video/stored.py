"""The stored clip: a Matroska file with one picture and one second of sound for each step.

Every H.264 picture and every FLAC block stands alone, so a step decodes without its neighbours.
"""

import io
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from shrike_avqa.errors import InputError
from shrike_avqa.features.video.timeline import SAMPLE_RATE

FORMAT_VERSION = 1
PICTURE_AREA = 448 * 448
FULL_SCALE = 32768
BLOCK = SAMPLE_RATE // 4  # a whole second is more than FLAC's streamable subset allows

# Chosen for the CLIP features of the stored frames: deblocking and finer colour help them more than
# bits do. CABAC would save 3% of the bytes and double the time to read a clip.
X264 = {
    "preset": "superfast",
    "tune": "zerolatency",
    "qp": "21",
    "g": "1",
    "threads": "1",
    "x264-params": "cabac=0:psy=0:deblock=3,3:chroma-qp-offset=-3:cpu-independent=1",
}


@dataclass(frozen=True)
class Clip:
    """The steps of one video."""

    frames: NDArray[np.uint8]  # [T, H, W, 3], RGB
    sound: NDArray[np.float32]  # [T, SAMPLE_RATE], within [-1, 1]


def write_clip(pictures: Iterable[av.VideoFrame], sound: NDArray[np.float32]) -> bytes:
    """Encode T yuv420p pictures of one size and colour space, and sound [T, SAMPLE_RATE].

    The pictures are taken one at a time. Equal input gives equal bytes.
    """
    rest = iter(pictures)
    first = next(rest)
    buffer = io.BytesIO()
    with av.open(buffer, "w", "matroska", container_options={"fflags": "+bitexact"}) as output:
        output.metadata["format_version"] = str(FORMAT_VERSION)
        video = output.add_stream("libx264", rate=1, options=X264)
        video.width, video.height, video.pix_fmt = first.width, first.height, "yuv420p"
        video.colorspace, video.color_range = first.colorspace, first.color_range
        flac = {"frame_size": str(BLOCK), "compression_level": "3", "flags": "+bitexact"}
        audio = output.add_stream("flac", SAMPLE_RATE, flac, layout="mono", format="s16")
        for step, (picture, second) in enumerate(zip(chain([first], rest), sound, strict=True)):
            picture.pts, picture.time_base, picture.duration = step, Fraction(1), 1
            output.mux(video.encode(picture))
            levels = np.rint(second * FULL_SCALE).clip(-FULL_SCALE, FULL_SCALE - 1)
            samples = av.AudioFrame.from_ndarray(levels.astype(np.int16)[None], "s16", "mono")
            samples.sample_rate, samples.pts = SAMPLE_RATE, step * SAMPLE_RATE
            output.mux(audio.encode(samples))
        output.mux(video.encode(None))
        output.mux(audio.encode(None))
    return buffer.getvalue()


def read_clip(source: Path | bytes, steps: Sequence[int] | None = None) -> Clip:
    """Decode a stored clip, or only `steps` of it, in the order given.

    Safe to call from many threads; decoding releases the interpreter's lock.
    """
    return _read(source, steps, with_frames=True)


def read_sound(source: Path | bytes) -> NDArray[np.float32]:
    """`read_clip(source).sound`, without the cost of the pictures."""
    return _read(source, None, with_frames=False).sound


def _read(source: Path | bytes, steps: Sequence[int] | None, with_frames: bool) -> Clip:
    name = source if isinstance(source, Path) else "The clip"
    options = {"threads": "1"}
    try:
        data = source.read_bytes() if isinstance(source, Path) else source
        with av.open(io.BytesIO(data), "r", "matroska", options, buffer_size=1 << 18) as container:
            return _decode(container, steps, with_frames)
    except (av.FFmpegError, OSError, ValueError) as error:
        raise InputError(
            f"{name} cannot be read as a stored clip ({error}). "
            "Make it again with `dvc repro --force clip`."
        ) from error


def _decode(container: InputContainer, steps: Sequence[int] | None, with_frames: bool) -> Clip:
    # Matroska stores the names of tags in capitals.
    version = container.metadata.get("FORMAT_VERSION")
    if version != str(FORMAT_VERSION):
        raise ValueError(f"its format_version is {version}, not {FORMAT_VERSION}")
    video, audio = container.streams.video[0], container.streams.audio[0]
    video.codec_context.thread_count = audio.codec_context.thread_count = 1
    packets = [packet for packet in container.demux() if packet.size]
    pictures = [packet for packet in packets if packet.stream_index == video.index]
    blocks = [packet for packet in packets if packet.stream_index == audio.index]
    count, per_step = round((container.duration or 0) / av.time_base), SAMPLE_RATE // BLOCK
    if (len(pictures), len(blocks)) != (count, count * per_step):
        raise ValueError("it is cut short")

    steps = range(count) if steps is None else steps
    frames = np.empty((len(steps) if with_frames else 0, video.height, video.width, 3), np.uint8)
    sound = np.empty((len(steps), per_step, BLOCK), np.float32)
    reformatter = VideoReformatter()
    for row, step in enumerate(steps):
        if with_frames:
            (picture,) = video.decode(pictures[step])
            frames[row] = reformatter.reformat(picture, format="rgb24", threads=1).to_ndarray()
        for part in range(per_step):
            (samples,) = audio.decode(blocks[step * per_step + part])
            sound[row, part] = samples.to_ndarray()[0]
    sound /= FULL_SCALE
    return Clip(frames, sound.reshape(len(steps), SAMPLE_RATE))
