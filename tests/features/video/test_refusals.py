import os
from contextlib import suppress

import av
import numpy as np
import pytest
from PIL import Image

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.video import container, probe
from shrike_avqa.features.video.clip import make_clip
from tests.features.video.checks import PYAV, assert_shows, clip_of
from tests.features.video.fixtures import draw, write_video
from tests.features.video.kinds import KINDS

DOWNLOADS = {
    "index_last.mp4": {},
    "index_first.mp4": {"muxer": {"movflags": "+faststart"}},
    "a.mkv": {},
    "a.webm": {"codec": "libvpx", "options": {"deadline": "realtime"}, "audio": "libopus"},
    "a.avi": {"codec": "mpeg4", "audio": "pcm_s16le"},
    "a.flv": {},
    "a.wmv": {"codec": "wmv2", "audio": "pcm_s16le"},
    "a.ogv": {"codec": "libvpx", "options": {"deadline": "realtime"}, "audio": "flac"},
}


def noise(number, size):
    """Pictures that fill the file evenly, so that a share of its bytes is a share of its time."""
    return np.random.default_rng(number).integers(0, 256, (*size[::-1], 3), np.uint8)


def assert_refused(path, cause):
    with pytest.raises(UnreadableVideo, match=cause) as refusal:
        make_clip(path, PYAV)
    assert path.name not in str(refusal.value)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"Access denied\r\n", "text"),
        (b"\xef\xbb\xbf\n<!DOCTYPE html><html></html>", "web page"),
        (np.random.default_rng(0).bytes(5000), "not a video"),
        (b"#EXTM3U\n#EXT-X-TARGETDURATION:3\n#EXTINF:3,\nreal.ts\n#EXT-X-ENDLIST\n", "playlist"),
        (b"ffconcat version 1.0\nfile real.ts\n", "playlist"),
    ],
    ids=["empty", "text", "html", "noise", "hls", "concat"],
)
def test_what_is_no_video_is_named(tmp_path, monkeypatch, content, cause):
    write_video(tmp_path / "real.ts")  # a playlist that was followed would give a clip
    monkeypatch.chdir(tmp_path)
    (tmp_path / "saved.mp4").write_bytes(content)
    assert_refused(tmp_path / "saved.mp4", cause)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "GIF"])
def test_a_still_picture(tmp_path, image_format):
    Image.fromarray(draw(0, (96, 64))).save(tmp_path / "a.mp4", image_format)
    assert_refused(tmp_path / "a.mp4", "still picture")


@pytest.mark.parametrize("cover", [False, True])
def test_sound_alone(tmp_path, cover):
    with av.open(tmp_path / "a.mp4", "w") as output:
        audio = output.add_stream("aac", 16000, layout="mono")
        if cover:
            video = output.add_stream("png", width=96, height=64, pix_fmt="rgb24")
            video.disposition = av.stream.Disposition.attached_pic
            output.mux(video.encode(av.VideoFrame.from_ndarray(draw(0, (96, 64)))))
            output.mux(video.encode(None))
        samples = av.AudioFrame.from_ndarray(np.zeros((1, 16000), np.float32), "fltp", "mono")
        samples.sample_rate, samples.pts = 16000, 0
        output.mux(audio.encode(samples))
    assert_refused(tmp_path / "a.mp4", "no picture, only sound")


def test_what_is_no_file(tmp_path):
    (tmp_path / "link.mp4").symlink_to("gone.mp4")
    assert_refused(tmp_path / "link.mp4", "cannot be opened")
    os.mkfifo(tmp_path / "pipe.mp4")
    assert_refused(tmp_path / "pipe.mp4", "not a regular file")


@pytest.mark.parametrize("name", DOWNLOADS)
@pytest.mark.parametrize("kept", [0.6, 0.97])
def test_an_interrupted_download(tmp_path, name, kept):
    path = write_video(tmp_path / name, 6, **DOWNLOADS[name])
    os.truncate(path, int(kept * path.stat().st_size))
    assert_refused(path, "truncated")


@pytest.mark.parametrize("name", ["index_last.mp4", "index_first.mp4", "a.mkv", "a.avi", "a.flv"])
@pytest.mark.parametrize("sound", [True, False])
def test_a_download_that_reserved_its_size(tmp_path, name, sound):
    video = DOWNLOADS[name] | ({} if sound else {"audio": None})
    path = write_video(tmp_path / name, 6, paint=noise, **video)
    size = path.stat().st_size
    os.truncate(path, size // 2)
    os.truncate(path, size)
    assert_refused(path, "damaged")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_download_with_a_hole(tmp_path, name):
    path = write_video(tmp_path / name, 9, paint=noise, options={"g": "10"}, audio=None)
    third = path.stat().st_size // 3
    with path.open("r+b") as file:
        file.seek(third)
        file.write(bytes(third))
    assert_refused(path, "damaged")


def test_one_damaged_packet_does_not_lose_the_video(tmp_path):
    path = write_video(tmp_path / "a.mp4", 3, options={"g": "10", "bf": "0"})
    with av.open(path) as container:
        packet = list(container.demux(video=0))[18]
    with path.open("r+b") as file:
        file.seek(packet.pos)
        file.write(b"\xff" * packet.size)
    assert_shows(clip_of(path)[1], range(3))


@pytest.mark.parametrize(
    "name", ["b_frames.mp4", "h264.mkv", "h264.flv", "h264.m2ts", "mpeg4_b.avi"]
)
def test_random_damage_gives_a_clip_or_a_refusal(tmp_path, name):
    path = KINDS[name].write(tmp_path / name)
    whole, rng = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0)
    for _ in range(15):
        damaged = whole.copy()
        damaged[rng.integers(len(whole), size=20)] = rng.integers(256, size=20)
        path.write_bytes(damaged.tobytes())
        with suppress(UnreadableVideo):
            info, clip = clip_of(path)
            assert len(clip.frames) == len(info.seconds)


def test_too_long(tmp_path):
    frames = [0, 10 * 3600 * probe.MAX_HOURS + 10]
    assert_refused(write_video(tmp_path / "a.mkv", numbers=frames, audio=None), "24 hours")


def test_too_many_bytes(tmp_path):
    path = write_video(tmp_path / "a.mp4")
    os.truncate(path, container.MAX_BYTES + 1)  # a hole, which takes no room
    assert_refused(path, "limit of 500 GB")


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_too_many_pixels(tmp_path, monkeypatch, name):
    monkeypatch.setattr(container, "MAX_PIXELS", 96 * 64 - 1)
    assert_refused(write_video(tmp_path / name), "96×64, over the limit")
