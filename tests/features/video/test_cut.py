import av
import pytest

from shrike_avqa.errors import InputError
from shrike_avqa.features.video.cut import FRAME_RATE, cut_segments
from tests.features.video.checks import assert_looks_right, clip_of, numbers, pitches
from tests.features.video.fixtures import read_number, write_video
from tests.features.video.kinds import KINDS

NAMES = ["b_frames.mp4", "transport_stream.mp4", "starts_late.mp4", "picture_short.mp4"]
NAMES += ["sound_gap.mkv", "no_sound.mp4", "turned_1.mp4", "bt709.mp4", "pq.mp4", "odd.mp4"]


@pytest.mark.system
@pytest.mark.parametrize("name", NAMES)
def test_a_segment_holds_its_step(tmp_path, name):
    source = KINDS[name].write(tmp_path / name)
    info, clip = clip_of(source)
    seconds, targets = [3, 1], [tmp_path / "-%d.mp4", tmp_path / "new" / "b.mp4"]
    cut_segments(source, seconds, targets)
    for second, target in zip(seconds, targets, strict=True):
        its_info, segment = clip_of(target)
        assert (its_info.source_seconds, its_info.has_sound) == (1, info.has_sound)
        assert numbers(segment) == [numbers(clip)[second]]
        assert pitches(segment) == [pitches(clip)[second]]
        assert_looks_right(segment, KINDS[name].colour_slack + 2)


@pytest.mark.system
def test_a_segment_has_every_frame(tmp_path):
    cut_segments(write_video(tmp_path / "a.mp4", fps=FRAME_RATE), [1], [tmp_path / "b.mp4"])
    with av.open(tmp_path / "b.mp4") as container:
        found = [read_number(f.to_ndarray(format="rgb24")) for f in container.decode(video=0)]
    assert found == list(range(FRAME_RATE, 2 * FRAME_RATE))


@pytest.mark.system
def test_a_second_past_the_end(tmp_path):
    with pytest.raises(InputError, match="seconds 0 to 2"):
        cut_segments(write_video(tmp_path / "a.mp4"), [3], [tmp_path / "b.mp4"])


def test_missing_ffmpeg_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(InputError, match="apt install ffmpeg"):
        cut_segments(write_video(tmp_path / "a.mp4"), [0], [tmp_path / "b.mp4"])
