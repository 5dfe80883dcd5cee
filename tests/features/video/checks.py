"""What the clip of a generated video must hold."""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.settings import Sampling
from shrike_avqa.features.video.clip import make_clip, may_be_misread
from shrike_avqa.features.video.picture import display_pictures
from shrike_avqa.features.video.probe import probe
from shrike_avqa.features.video.sound import average, read_track
from shrike_avqa.features.video.source import open_source
from shrike_avqa.features.video.stored import PICTURE_AREA, Clip, read_clip, write_clip
from shrike_avqa.features.video.timeline import SAMPLE_RATE, ClipInfo
from tests.features.video.fixtures import COLOUR, pitch, read_cells, read_number, read_pitch

PYAV = Sampling(decoder="pyav", steps=60, segments=10)
DECORD = Sampling(decoder="decord", steps=60, segments=10)


def clip_of(path: Path, sampling: Sampling = PYAV) -> tuple[ClipInfo, Clip]:
    info, data, _ = make_clip(path, sampling)
    return info, read_clip(data)


def mended(path: Path, sampling: Sampling = PYAV) -> tuple[ClipInfo, Clip]:
    """The clip of a file that version 1 misread, which must be marked as such in both ways."""
    info, data, since = make_clip(path, sampling)
    assert since == 2
    assert may_be_misread(path, _with_plain_sound(path, data, info))
    return info, read_clip(data)


def unchanged(path: Path) -> tuple[ClipInfo, Clip]:
    """The clip of a file that version 1 read rightly."""
    info, data, since = make_clip(path, PYAV)
    assert since == 1
    assert not may_be_misread(path, data)
    return info, read_clip(data)


def _with_plain_sound(path: Path, data: bytes, info: ClipInfo) -> bytes:
    """The clip with version 1's sound: the average of one track's channels."""
    start, sound = probe(path).start, None
    with open_source(path) as source, suppress(UnreadableVideo):
        sound = read_track(source, [start + t for t in info.seconds], SAMPLE_RATE, average)
    if sound is None:
        sound = np.zeros((len(info.seconds), SAMPLE_RATE), np.float32)
    frames = [av.VideoFrame.from_ndarray(frame, "rgb24") for frame in read_clip(data).frames]
    return write_clip(display_pictures(frames, Fraction(1), PICTURE_AREA), sound)


def numbers(clip: Clip) -> list[int]:
    return [read_number(frame) for frame in clip.frames]


def pitches(clip: Clip) -> list[int]:
    return [read_pitch(second) for second in clip.sound]


def assert_looks_right(clip: Clip, colour_slack: int = 6) -> None:
    for frame in clip.frames:
        cells = read_cells(frame)
        assert cells[0, 0].min() > 200, "the mark is not at the top left"
        assert np.abs(cells[0, 5] - 30).max() <= colour_slack
        assert np.abs(cells[3, 4] - COLOUR).max() <= colour_slack


def assert_shows(clip: Clip, seconds: Sequence[int], fps: float = 10, slack: int = 0) -> None:
    """`slack` frames allow for containers in which the sound's priming moves the clock's start."""
    expected = [int((second + 0.5) * fps) for second in seconds]
    np.testing.assert_allclose(numbers(clip), expected, atol=slack, rtol=0)


def assert_sounds(clip: Clip, seconds: Sequence[int]) -> None:
    np.testing.assert_allclose(pitches(clip), [pitch(second) for second in seconds], atol=1, rtol=0)
