import sys
from importlib.util import find_spec

import av
import pytest

from shrike_avqa.errors import InputError, UnreadableVideo
from shrike_avqa.features.video.clip import make_clip
from tests.features.video.checks import DECORD, clip_of
from tests.features.video.fixtures import remux, write_video
from tests.features.video.kinds import KINDS

needs_decord = pytest.mark.skipif(not find_spec("decord"), reason="an extra, for x86-64 Linux")
MUST_READ = {"plain.mp4", "b_frames.mp4", "h264.mkv", "vp9.webm", "bt709.mp4", "variable_rate.mp4"}


@needs_decord
@pytest.mark.parametrize("name", KINDS)
def test_decord_is_right_or_points_to_the_default(tmp_path, name):
    try:
        made = clip_of(KINDS[name].write(tmp_path / name), DECORD)
    except UnreadableVideo as refusal:
        assert "set clip.decoder to pyav" in str(refusal)
        assert name not in MUST_READ
    else:
        KINDS[name].check(*made)


@needs_decord
def test_a_cut_without_re_encoding_is_refused(tmp_path):
    cut = remux(tmp_path / "cut.mp4", write_video(tmp_path / "whole.mp4"), shift=-1)
    with pytest.raises(UnreadableVideo, match="hidden frames"):
        make_clip(cut, DECORD)


@needs_decord
def test_a_damaged_packet_never_reaches_decord(tmp_path):
    path = write_video(tmp_path / "a.mp4")
    with av.open(path) as container:
        packet = list(container.demux(video=0))[18]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    with pytest.raises(UnreadableVideo, match="damaged frames; set clip"):
        make_clip(path, DECORD)


@needs_decord
@pytest.mark.parametrize("name", ["-i.mp4", "%03d.jpg", "concat:a|b.mp4", "二胡.mp4"])
def test_the_name_never_changes_the_clip(tmp_path, monkeypatch, name):
    original = write_video(tmp_path / "a.mp4")
    expected = make_clip(original, DECORD)
    monkeypatch.chdir(tmp_path)
    assert make_clip(original.rename(name), DECORD) == expected


def test_missing_decord_stops_the_run_rather_than_rejecting_the_video(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "decord", None)
    with pytest.raises(InputError, match=r"pip install '\.\[decord\]'") as error:
        make_clip(write_video(tmp_path / "a.mp4"), DECORD)
    assert not isinstance(error.value, UnreadableVideo)
