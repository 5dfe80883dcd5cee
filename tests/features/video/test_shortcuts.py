"""The short cuts against a decode of everything."""

from itertools import product

import av
import numpy as np
import pytest

from shrike_avqa.features.video import frames, shortcuts
from shrike_avqa.features.video.frames import dense_frames, frames_at, sparse_frames
from shrike_avqa.features.video.source import open_source
from tests.features.video.fixtures import write_video

FPS, SECONDS = 24, 8
SCENE = np.random.default_rng(0).integers(0, 256, (80, 80, 3), np.uint8).repeat(4, 0).repeat(4, 1)
X264 = [
    *(
        f"bframes={count}:b-pyramid={pyramid}:keyint={group}:b-adapt=0"
        for count, pyramid, group in product((1, 3, 16), ("none", "strict", "normal"), (17, 250))
    ),
    "bframes=0:keyint=30",
    "keyint=1",
    "ref=16:b-adapt=2:bframes=8",
    "open-gop=1:keyint=20:b-adapt=0",
    "open-gop=1:keyint=24:bluray-compat=1",
    "intra-refresh=1:keyint=20",
    "direct=temporal:b-adapt=0:weightp=2",
    "slices=3:cabac=0:aud=1:repeat-headers=1:keyint=40",
    "qp=0:keyint=50",
]
OTHERS = {
    "open.mp4": ("libx265", {"x265-params": "log-level=none:keyint=20:pools=none"}),
    "layers.mkv": ("libx265", {"x265-params": "log-level=none:temporal-layers=3:pools=none"}),
    "vp8.webm": ("libvpx", {"g": "20", "deadline": "realtime"}),
    "vp9.webm": ("libvpx-vp9", {"g": "30", "cpu-used": "5", "auto-alt-ref": "1"}),
    "av1.mp4": ("libsvtav1", {"g": "30", "preset": "11"}),
    "mpeg2.ts": ("mpeg2video", {"g": "15", "bf": "2"}),
    "mpeg4.mp4": ("mpeg4", {"g": "15", "bf": "2"}),
}


def pan(number, size):
    """Texture in motion, so that a wrong reference picture changes the pixels."""
    return SCENE[number // 2 : number // 2 + size[1], number : number + size[0]].copy()


def write(path, codec, options):
    return write_video(path, SECONDS, fps=FPS, codec=codec, options=options, paint=pan, audio=None)


def decode_everything(path):
    with av.open(path) as container:
        return [(frame.time, frame.to_ndarray()) for frame in container.decode(video=0)]


def assert_same(found, everything, times):
    for frame, time in zip(found, times, strict=True):
        expected = [pixels for shown, pixels in everything if shown <= time + 1e-6][-1]
        np.testing.assert_array_equal(frame.to_ndarray(), expected)


def assert_short_cut_is_exact(path):
    everything = decode_everything(path)
    rng = np.random.default_rng(0)
    for offsets in (
        np.arange(SECONDS) + 0.5,
        np.sort(rng.uniform(0, SECONDS + 1, 4)),
        np.sort(rng.uniform(0, SECONDS, 40)),
        3 + np.arange(60) / 30,
    ):
        times = (everything[0][0] + offsets).tolist()
        with open_source(path) as source:  # not `frames_at`, whose fall-back would hide a fault
            assert_same(sparse_frames(source, times, seek=False), everything, times)


@pytest.mark.parametrize("settings", X264)
@pytest.mark.parametrize("ending", ["mp4", "mkv", "ts"])
def test_h264(tmp_path, settings, ending):
    options = {"preset": "veryfast", "x264-params": f"scenecut=0:{settings}"}
    assert_short_cut_is_exact(write(tmp_path / f"a.{ending}", "libx264", options))


@pytest.mark.parametrize("name", OTHERS)
def test_other_codecs(tmp_path, name):
    assert_short_cut_is_exact(write(tmp_path / name, *OTHERS[name]))


def test_a_group_too_long_to_hold(tmp_path, monkeypatch):
    monkeypatch.setattr(shortcuts, "MAX_HELD_PACKETS", 5)
    assert_short_cut_is_exact(write(tmp_path / "a.mp4", "libx264", {"g": "999"}))


def test_most_frames_are_never_decoded(tmp_path, monkeypatch):
    path = write(tmp_path / "a.mp4", "libx264", {"g": "24", "bf": "3", "b_strategy": "0"})
    decoded, decode = set(), shortcuts.SparseDecoder._decode

    def counting(self, packet):
        yield from decode(self, packet)
        decoded.add(self._last and self._last.pts)

    monkeypatch.setattr(shortcuts.SparseDecoder, "_decode", counting)
    assert len(list(frames_at(path, np.arange(SECONDS) + 0.5))) == SECONDS
    assert len(decoded) < 0.4 * FPS * SECONDS


@pytest.mark.parametrize("codec", ["libx264", "mpeg4", "mpeg2video"])
def test_dropping_whole_groups_changes_nothing(tmp_path, monkeypatch, codec):
    path = write(tmp_path / "a.avi", codec, {"g": "12", "bf": "2"})

    def read():
        with open_source(path) as source:
            return [frame.to_ndarray() for frame in dense_frames(source, [0.5, 7.5, 9])]

    found = read()
    monkeypatch.setattr(frames, "nearby_groups", lambda stream, packets, targets: packets)
    np.testing.assert_array_equal(found, read())
