import io
from concurrent.futures import ThreadPoolExecutor

import av
import numpy as np
import pytest

from shrike_avqa.errors import InputError
from shrike_avqa.features.video import stored
from shrike_avqa.features.video.picture import display_pictures
from shrike_avqa.features.video.stored import read_clip, write_clip
from shrike_avqa.features.video.timeline import SAMPLE_RATE
from tests.features.video.checks import numbers
from tests.features.video.fixtures import draw

SOUND = (np.random.default_rng(0).integers(-32768, 32768, (5, SAMPLE_RATE)) / 32768).astype("f")


def write(sound=SOUND):
    frames = (av.VideoFrame.from_ndarray(draw(step, (96, 64))) for step in range(len(sound)))
    return write_clip(display_pictures(frames, 1, stored.PICTURE_AREA), sound)


def test_round_trip(tmp_path):
    (tmp_path / "a.mkv").write_bytes(write())
    clip = read_clip(tmp_path / "a.mkv")
    assert (clip.frames.shape, clip.frames.dtype) == ((5, 64, 96, 3), np.uint8)
    assert numbers(clip) == [0, 1, 2, 3, 4]
    np.testing.assert_array_equal(clip.sound, SOUND, strict=True)


def test_overloud_sound_is_clipped_and_does_not_wrap():
    np.testing.assert_allclose(
        read_clip(write(2 * SOUND)).sound, (2 * SOUND).clip(-1, 1), atol=1e-4
    )


@pytest.mark.parametrize("steps", [[0], [4], [3, 1, 3], []])
def test_some_steps_equal_those_of_the_whole(steps):
    data = write()
    whole, part = read_clip(data), read_clip(data, steps)
    np.testing.assert_array_equal(part.frames, whole.frames[steps])
    np.testing.assert_array_equal(part.sound, whole.sound[steps])


def test_threads_read_the_same():
    data = write()
    with ThreadPoolExecutor(4) as pool:
        for clip in pool.map(read_clip, [data] * 16):
            np.testing.assert_array_equal(clip.frames, read_clip(data).frames)


def test_it_plays_at_one_frame_a_second():
    with av.open(io.BytesIO(write())) as container:
        assert container.duration == 5 * av.time_base
        assert [frame.time for frame in container.decode(video=0)] == [0, 1, 2, 3, 4]


def test_another_version_is_refused(monkeypatch):
    data = write()
    monkeypatch.setattr(stored, "FORMAT_VERSION", 2)
    with pytest.raises(InputError, match="format_version is 1, not 2"):
        read_clip(data)


@pytest.mark.parametrize("kept", [0, 100, 90_000])
def test_a_broken_clip_says_how_to_make_it_again(kept):
    with pytest.raises(InputError, match="dvc repro"):
        read_clip(write()[:kept])
