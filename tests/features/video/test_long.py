"""Videos with more seconds than steps."""

import pytest

from shrike_avqa.features.settings import Sampling
from shrike_avqa.features.video import packets
from shrike_avqa.features.video.clip import make_clip
from shrike_avqa.features.video.packets import plan_seeks
from shrike_avqa.features.video.source import open_source
from shrike_avqa.features.video.stored import read_clip
from tests.features.video.checks import assert_shows, assert_sounds, clip_of, pitches
from tests.features.video.fixtures import pitch, write_video

SECONDS, FPS = 150, 4
FEW = Sampling(decoder="pyav", steps=5, segments=2)
WANTED = (15, 45, 75, 105, 135)
GROUPS = {
    "closed": "keyint=12",
    "open": "keyint=12:open-gop=1:b-adapt=0",
    "refresh": "keyint=12:intra-refresh=1",
    "single": "keyint=infinite",
}


def write(path, groups="closed", **video):
    options = {"preset": "veryfast", "x264-params": f"scenecut=0:{GROUPS[groups]}"}
    video = {"audio": "mp2", **video}
    return write_video(path, SECONDS, (64, 32), fps=FPS, options=options, **video)


@pytest.mark.parametrize("groups", GROUPS)
@pytest.mark.parametrize("ending", ["mp4", "mkv"])
def test_seeking_gives_the_clip_that_reading_everything_gives(
    tmp_path, monkeypatch, groups, ending
):
    path = write(tmp_path / f"a.{ending}", groups, audio="aac")
    info, data, since = make_clip(path, FEW)
    assert (info.source_seconds, info.seconds, info.segments) == (SECONDS, WANTED, (0, 2))
    assert_shows(read_clip(data), WANTED, FPS, slack=1)
    assert_sounds(read_clip(data), WANTED)
    monkeypatch.setattr(packets, "INDEXED", ())
    assert make_clip(path, FEW) == (info, data, since)


@pytest.mark.parametrize("ending", ["mp4", "mkv"])
def test_an_index_is_used(tmp_path, ending):
    with open_source(write(tmp_path / f"a.{ending}", audio=None)) as source:
        stretches = plan_seeks(source, WANTED)
    assert [stretch.times for stretch in stretches if stretch.place] == [[t] for t in WANTED]


@pytest.mark.parametrize(("name", "muxer"), [("a.ts", {}), ("a.avi", {}), ("a.mkv", {"live": "1"})])
def test_a_file_without_an_exact_index(tmp_path, name, muxer):
    info, clip = clip_of(write(tmp_path / name, muxer=muxer), FEW)
    assert_shows(clip, info.seconds, FPS, slack=1)
    assert_sounds(clip, info.seconds)


@pytest.mark.parametrize("sounding", [range(3), range(40, 80), range(140, 150)])
def test_sound_in_only_a_part(tmp_path, sounding):
    info, clip = clip_of(write(tmp_path / "a.mkv", sounding=sounding, audio="pcm_s16le"), FEW)
    assert info.has_sound
    assert pitches(clip) == [pitch(second) if second in sounding else 0 for second in WANTED]
