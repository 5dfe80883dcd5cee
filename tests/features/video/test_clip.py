import os
from fractions import Fraction

import av
import numpy as np
import pytest

from shrike_avqa.features.video.clip import make_clip
from shrike_avqa.features.video.timeline import SAMPLE_RATE
from tests.features.video.checks import (
    PYAV,
    assert_looks_right,
    assert_shows,
    assert_sounds,
    clip_of,
    numbers,
    pitches,
    unchanged,
)
from tests.features.video.fixtures import LEVEL, draw, pitch, remux, write_video
from tests.features.video.kinds import B_FRAMES, KINDS


@pytest.mark.parametrize("name", KINDS)
def test_every_second_has_its_frame_colour_and_sound(tmp_path, name):
    KINDS[name].check(*unchanged(KINDS[name].write(tmp_path / name)))


@pytest.mark.parametrize(("length", "seconds"), [(0.2, 1), (1.4, 1), (1.7, 2), (3.4, 3)])
def test_length_is_rounded_and_at_least_one(tmp_path, length, seconds):
    info, clip = clip_of(write_video(tmp_path / "a.mp4", length))
    assert info.source_seconds == len(clip.frames) == len(clip.sound) == seconds


@pytest.mark.parametrize("rate", [8000, 16000, 44100, 96000])
@pytest.mark.parametrize("layout", ["mono", "stereo"])
def test_sound_is_right_to_the_sample(tmp_path, rate, layout):
    _, clip = clip_of(write_video(tmp_path / "a.mkv", audio="flac", rate=rate, layout=layout))
    times = np.arange(SAMPLE_RATE) / SAMPLE_RATE
    tones = np.array([LEVEL * np.sin(2 * np.pi * pitch(second) * times) for second in range(3)])
    # The pitch jumps at each second, which a resampler rounds off.
    np.testing.assert_allclose(clip.sound[:, 200:-200], tones[:, 200:-200], atol=1e-3)


def test_a_cut_without_re_encoding_starts_where_it_says(tmp_path):
    whole = write_video(tmp_path / "whole.mp4", 5, options={**B_FRAMES, "g": "100"})
    info, clip = clip_of(remux(tmp_path / "cut.mp4", whole, shift=-2))
    assert info.source_seconds == 3
    assert_shows(clip, [2, 3, 4])
    assert_sounds(clip, [2, 3, 4])


@pytest.mark.parametrize("second_clock", [1, 3, 500], ids=["back", "on", "forward"])
def test_joined_recordings_may_change_clock_size_and_sample_rate(tmp_path, second_clock):
    first = write_video(tmp_path / "1.ts", 2, rate=48000, offset=1)
    second = write_video(
        tmp_path / "2.ts", 2, (192, 128), rate=44100, layout="stereo", offset=second_clock
    )
    (tmp_path / "both.ts").write_bytes(first.read_bytes() + second.read_bytes())
    _, clip = unchanged(tmp_path / "both.ts")
    assert_shows(clip, [0, 1, 0, 1], slack=1)
    assert_sounds(clip, [0, 1, 0, 1])
    assert_looks_right(clip)


def test_a_recording_that_starts_inside_a_group_waits_for_the_key_frame(tmp_path):
    whole = write_video(
        tmp_path / "whole.ts", 4, options={"g": "20", "bf": "0", "sc_threshold": "0"}, audio=None
    )
    with av.open(whole) as container:
        cut = [packet.pos for packet in container.demux()][10]
    (tmp_path / "late.ts").write_bytes(whole.read_bytes()[cut:])
    assert numbers(clip_of(tmp_path / "late.ts")[1]) == [20, 25, 35]


def test_the_default_sound_track_is_the_one_heard(tmp_path):
    other = write_video(tmp_path / "other.mkv", sounding=[0], audio="pcm_s16le")
    main = write_video(tmp_path / "main.mkv", audio="pcm_s16le")
    both = remux(tmp_path / "both.mkv", other, main)
    assert pitches(clip_of(both)[1]) == [pitch(second) for second in range(3)]


def test_interlaced_motion_is_not_combed(tmp_path):
    def paint(number, size):
        picture = draw(number, size)
        picture[0::2], picture[1::2] = 40, 200
        return picture

    options = {"flags": "+ildct+ilme", "qp": "4"}
    _, clip = clip_of(write_video(tmp_path / "a.mp4", 1, paint=paint, options=options))
    assert np.ptp(clip.frames) < 10


@pytest.mark.parametrize(
    "name",
    [
        "-i.mp4",
        "%03d.jpg",
        "http:a.mp4",
        "concat:a|b.mp4",
        "二胡 [a'b].MP4",
        "a.m3u8",
        "\udcff.mp4",
    ],
)
def test_the_name_changes_nothing(tmp_path, monkeypatch, name):
    original = write_video(tmp_path / "a.mp4")
    expected = make_clip(original, PYAV)
    monkeypatch.chdir(tmp_path)
    assert make_clip(original.rename(name), PYAV) == expected


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_the_number_of_cores_changes_nothing(tmp_path):
    path = write_video(tmp_path / "a.mp4", 2, (640, 480), fps=Fraction(5, 2), options=B_FRAMES)
    expected, cores = make_clip(path, PYAV), os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        assert make_clip(path, PYAV) == expected
    finally:
        os.sched_setaffinity(0, cores)
