"""What the clip of a generated video must hold."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shrike_avqa.features.settings import Sampling
from shrike_avqa.features.video.clip import make_clip
from shrike_avqa.features.video.stored import Clip, read_clip
from shrike_avqa.features.video.timeline import ClipInfo
from tests.features.video.fixtures import COLOUR, pitch, read_cells, read_number, read_pitch

PYAV = Sampling(decoder="pyav", steps=60, segments=10)
DECORD = Sampling(decoder="decord", steps=60, segments=10)


def clip_of(path: Path, sampling: Sampling = PYAV) -> tuple[ClipInfo, Clip]:
    info, data = make_clip(path, sampling)
    return info, read_clip(data)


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
