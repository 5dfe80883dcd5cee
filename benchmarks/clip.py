"""The clip stage beside the field's recipe and beside decord, in CPU time."""

import atexit
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import av
import numpy as np
import resampy
import soundfile
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray
from PIL import Image

from benchmarks.measure import Row, compare, cpu_time
from shrike_avqa.features.settings import Sampling
from shrike_avqa.features.video.clip import MadeClip, make_clip
from shrike_avqa.features.video.decord_frames import import_decord
from shrike_avqa.features.video.frames import frames_at
from shrike_avqa.features.video.probe import probe
from shrike_avqa.features.video.stored import read_clip
from shrike_avqa.features.video.timeline import SAMPLE_RATE

Pixels = NDArray[np.uint8]
Decoded = tuple[list[Pixels], NDArray[np.float64]]

SECONDS, FPS, SOURCE_RATE = 60, 30, 44100
SHOT = 15 * FPS  # frames that are encoded; the minute repeats them, to keep the set-up short
BITS = 9  # cells in the strip that spells each frame's number
SAMPLING = Sampling(decoder="pyav", steps=60, segments=10)


def clip() -> list[Row]:
    """`make_clip`, which also encodes the stored clip, against the recipe."""
    return [_against_recipe("clip", _footage(720)), _against_recipe("clip_360p", _footage(360))]


def clip_vs_decord() -> list[Row]:
    """One full-size RGB frame a second from a 720p file, each reader on one thread."""
    decord, path = import_decord(), _footage(720)

    def ours() -> list[Pixels]:
        video, reformatter = probe(path), VideoReformatter()
        frames = frames_at(path, [video.start + second + 0.5 for second in range(video.seconds)])
        rgb = (reformatter.reformat(frame, format="rgb24", threads=1) for frame in frames)
        return [np.asarray(frame.to_ndarray(), np.uint8) for frame in rgb]

    def theirs() -> list[Pixels]:
        reader = decord.VideoReader(str(path), num_threads=1)
        return list(reader.get_batch(range(FPS // 2, len(reader), FPS)).asnumpy())

    def agree(mine: list[Pixels], other: list[Pixels]) -> str:
        gap = max(np.abs(a - b.astype(np.int16)).mean() for a, b in zip(mine, other, strict=True))
        if gap > 1 or [*map(_number, mine)] != [*map(_number, other)]:
            raise AssertionError(f"decord's frames differ from ours by {gap:.2f} levels")
        return f"the same {len(mine)} frames, within {gap:.2f} of 255 levels"

    return [compare("clip_vs_decord", ours, theirs, agree, clock=cpu_time)]


def _against_recipe(name: str, path: Path) -> Row:
    def agree(made: MadeClip, recipe: Decoded) -> str:
        stored, (frames, sound) = read_clip(made[1]), recipe
        middles = (np.arange(SECONDS) * FPS + FPS // 2) % SHOT
        if [*map(_number, stored.frames)] != middles.tolist():
            raise AssertionError("the clip does not hold the middle frame of each second")
        # `-r 1` takes earlier frames than it should, so the recipe's can only be near ours.
        lag = np.median((middles - [*map(_number, frames[:SECONDS])]) % SHOT) / FPS
        match = np.corrcoef(stored.sound.ravel(), sound[: stored.sound.size])[0, 1]
        if lag > 2.5 or match < 0.999:
            raise AssertionError(f"frames are {lag:.1f} s apart and sound correlates {match:.4f}")
        return f"sound correlates {match:.4f}; our frames are exact, the recipe's {lag:.1f} s early"

    return compare(
        name, lambda: make_clip(path, SAMPLING), lambda: _recipe(path), agree, clock=cpu_time
    )


def _recipe(path: Path) -> Decoded:
    """JPEG files at 1 fps read with PIL, and a WAV file resampled as VGGish's own code does."""
    with tempfile.TemporaryDirectory() as folder:
        _ffmpeg("-i", path, "-r", "1", f"{folder}/%06d.jpg", f"{folder}/sound.wav")
        frames = [np.asarray(Image.open(file)) for file in sorted(Path(folder).glob("*.jpg"))]
        sound, rate = soundfile.read(f"{folder}/sound.wav", always_2d=True)
    return frames, resampy.resample(sound.mean(axis=1), rate, SAMPLE_RATE)


def _ffmpeg(*arguments: str | Path) -> None:
    subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-y", *arguments], check=True)


def _number(frame: Pixels) -> int:
    height, width, _ = frame.shape
    cells = frame[height // 40, (2 * np.arange(BITS) + 1) * width // (2 * BITS), 1]
    return int((cells > 128) @ (1 << np.arange(BITS)))


@cache
def _footage(height: int) -> Path:
    """A minute of H.264 and AAC at the encoders' defaults, removed when the process ends."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    rng = np.random.default_rng(0)
    with av.open(folder / "shot.mp4", "w") as shot:
        stream = shot.add_stream("libx264", FPS, width=height * 16 // 9, height=height)
        stream.thread_type = "FRAME"  # as the ffmpeg program encodes; PyAV would cut slices
        for picture in _pictures(height, rng):
            shot.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        shot.mux(stream.encode(None))
    times = np.arange(SECONDS * SOURCE_RATE) / SOURCE_RATE
    pitch = rng.uniform(150, 900, 4 * SECONDS)[(4 * times).astype(int)]
    notes = sum(np.sin(2 * np.pi * k * pitch * times) / k for k in range(1, 6))
    music = 0.2 * notes * np.exp(-12 * (times % 0.25))
    room = rng.normal(0, 0.003, (len(times), 2))
    soundfile.write(folder / "music.wav", music[:, None] + room, SOURCE_RATE)
    loop = ("-stream_loop", str(SECONDS * FPS // SHOT - 1), "-i", folder / "shot.mp4")
    _ffmpeg(*loop, "-i", folder / "music.wav", "-c:v", "copy", folder / "minute.mp4")
    return folder / "minute.mp4"


def _pictures(height: int, rng: np.random.Generator) -> Iterator[Pixels]:
    """A hand-held view of a textured scene, with three swaying figures and sensor noise."""
    width, side = height * 16 // 9, height // 3

    def texture(across: int, down: int) -> Image.Image:
        levels = np.full((down, across, 3), 120.0)
        for cells in (4, 16, 64, 256):  # detail falls with scale, as in photographs
            coarse = rng.integers(0, 256, (cells, cells, 1)) + rng.integers(-40, 40, (cells, 1, 3))
            layer = Image.fromarray(coarse.clip(0, 255).astype(np.uint8)).resize((across, down))
            levels += (np.asarray(layer) - 128.0) / cells**0.3
        return Image.fromarray(levels.clip(8, 247).astype(np.uint8))

    scene, figure = texture(width + side, height + side), texture(side, 2 * side)
    grain = rng.integers(0, 7, (height + 64, width, 3), np.uint8)
    for number in range(SHOT):
        left, top = side / 2 + side / 8 * np.sin(number / np.array([70, 45]))
        view = scene.resize(
            (width, height), Image.Resampling.BILINEAR, (left, top, left + width, top + height)
        )
        for place in range(3):
            sway = np.sin(number / (5 + 3 * place))
            corner = (round(width * (0.1 + 0.3 * place) + side / 8 * sway), height // 4)
            view.paste(figure.rotate(6 * sway, Image.Resampling.BILINEAR), corner)
        picture = np.asarray(view) + grain[rng.integers(64) :][:height]
        bits = number >> np.arange(width) * BITS // width & 1
        picture[: height // 20] = 255 * bits[:, None]
        yield picture
