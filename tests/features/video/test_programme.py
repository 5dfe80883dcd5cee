"""Transport streams whose streams change or begin part way."""

import av
import numpy as np
import pytest

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.video import tables
from shrike_avqa.features.video.clip import make_clip
from shrike_avqa.features.video.cut import cut_segments
from tests.features.video.checks import (
    PYAV,
    assert_looks_right,
    assert_shows,
    assert_sounds,
    clip_of,
    mended,
    numbers,
    pitches,
    unchanged,
)
from tests.features.video.fixtures import LEVEL, convert, pitch, write_video
from tests.features.video.kinds import B_FRAMES
from tests.features.video.test_refusals import noise

pytestmark = pytest.mark.system

MOVED = "-mpegts_start_pid 512"
CHANGES = {
    "new_version": f"{MOVED} -tables_version 1",
    "same_version": MOVED,
    "clock_goes_on": f"{MOVED} -output_ts_offset 3",
    "clock_leaps": f"{MOVED} -output_ts_offset 500",
    "other_programme": f"{MOVED} -mpegts_service_id 7 -mpegts_pmt_start_pid 3000",
    "sound_alone": "-streamid 1:700",
    "picture_alone": "-streamid 0:700",
    "swapped": "-map 0:a -map 0:v",
    "other_sound_codec": f"{MOVED} -c:a ac3",
    "other_codec_same_numbers": "-c:a mp2",
    "behind_a_radio": f"{MOVED} -map 0 -map 0:a -c:a:1 mp2 -filter:a:1 volume=0 "
    "-program st=2 -program st=0:st=1",
}


def join(folder, *parts, ending="ts", **video):
    """Copies of one video of three seconds, each made with its own options."""
    source = write_video(folder / "source.mp4", 3, rate=48000, **video)
    copies = [convert(source, f"{n}.{ending}", f"-c copy {part}") for n, part in enumerate(parts)]
    (folder / "joined").write_bytes(b"".join(copy.read_bytes() for copy in copies))
    return folder / "joined"


def assert_whole(clip, parts=2):
    assert_shows(clip, [0, 1, 2] * parts, slack=2)
    assert_sounds(clip, [0, 1, 2] * parts)
    assert_looks_right(clip)


@pytest.mark.parametrize("change", CHANGES)
def test_both_halves_are_read(tmp_path, change):
    assert_whole(mended(join(tmp_path, "", CHANGES[change]))[1])


def test_new_numbers_give_the_clip_of_a_join_that_keeps_them(tmp_path):
    (tmp_path / "kept").mkdir()
    _, kept = clip_of(join(tmp_path / "kept", "", "", options=B_FRAMES))
    _, moved = clip_of(join(tmp_path, "", MOVED, options=B_FRAMES))
    np.testing.assert_array_equal(moved.frames, kept.frames)
    # A fresh decoder has no echo of the first half, and other noise.
    np.testing.assert_allclose(moved.sound[4:], kept.sound[4:], atol=0.01)


def test_numbers_that_change_and_come_back(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "CHUNK", 4000)
    assert_whole(mended(join(tmp_path, "", MOVED, ""))[1], 3)


def test_blu_ray_packets(tmp_path):
    path = join(tmp_path, "-c:a ac3", "-c:a eac3", ending="m2ts")
    assert_whole(mended(path)[1])


def test_a_first_half_that_ends_inside_a_packet(tmp_path):
    path = join(tmp_path, "", MOVED)
    first, second = ((tmp_path / f"{n}.ts").read_bytes() for n in range(2))
    path.write_bytes(first + first[188 * 4 :][:100] + second)
    assert_whole(mended(path)[1])


def test_a_table_that_spans_packets(tmp_path):
    many = "-map 0:v " + "-map 0:a " * 20 + "-metadata:s:a language=eng"
    assert_whole(mended(join(tmp_path, many, f"{many} {MOVED}"))[1])


def test_a_change_that_is_far_beyond_what_ffmpeg_looks_ahead(tmp_path):
    path = join(tmp_path, "-muxrate 20M", f"-muxrate 20M {MOVED}")
    assert_whole(mended(path)[1])


@pytest.mark.parametrize("moved", ["", MOVED])
def test_sound_that_begins_in_the_second_half(tmp_path, moved):
    info, clip = mended(join(tmp_path, "-an", moved))
    assert info.has_sound
    assert pitches(clip) == [0, 0, 0, pitch(0), pitch(1), pitch(2)]


@pytest.mark.parametrize("second", ["-tables_version 3", "-mpegts_service_id 7", "-map 0 -map 0:a"])
def test_a_table_that_keeps_picture_and_sound_changes_nothing(tmp_path, second):
    assert_whole(unchanged(join(tmp_path, "", second))[1])


def test_a_picture_that_straddles_the_change_is_whole(tmp_path):
    path = join(tmp_path, "", "-streamid 1:700", paint=noise)
    first, second = ((tmp_path / f"{n}.ts").read_bytes() for n in range(2))
    with av.open(tmp_path / "0.ts") as container:
        middle = [packet.pos for packet in container.demux(video=0)][15] + 188
    # The tables stand at the same places in both, so this is one recording with new sound numbers.
    path.write_bytes(first[:middle] + second[: 3 * 188] + second[middle:])
    assert (mended(path)[1].frames == clip_of(tmp_path / "0.ts")[1].frames).all()


def test_aac_that_begins_beyond_what_ffmpeg_looks_ahead(tmp_path):
    path = write_video(tmp_path / "a.ts", 14, rate=48000, sounding=range(12, 14))
    _, clip = mended(path)
    assert pitches(clip) == [0] * 12 + [pitch(12), pitch(13)]
    np.testing.assert_allclose(clip.sound[12:].std(axis=1), LEVEL / 2**0.5, rtol=0.05)


def test_a_change_of_picture_codec_is_refused(tmp_path):
    with pytest.raises(UnreadableVideo, match="changes from h264 to mpeg2video"):
        make_clip(join(tmp_path, "", f"{MOVED} -c:v mpeg2video"), PYAV)


def test_a_segment_of_the_second_half(tmp_path):
    path = join(tmp_path, "", MOVED)
    cut_segments(path, [4], [tmp_path / "cut.mp4"])
    _, segment = clip_of(tmp_path / "cut.mp4")
    assert (numbers(segment), pitches(segment)) == ([numbers(clip_of(path)[1])[4]], [pitch(1)])
