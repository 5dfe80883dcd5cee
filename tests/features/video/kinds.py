"""Ordinary kinds of video file, each with what its clip must hold."""

import struct
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from shrike_avqa.features.video.stored import Clip
from shrike_avqa.features.video.timeline import ClipInfo
from tests.features.video.checks import (
    assert_looks_right,
    assert_shows,
    assert_sounds,
    numbers,
    pitches,
)
from tests.features.video.fixtures import draw, pitch, write_video

SECONDS = 4
B_FRAMES = {"preset": "veryfast", "g": "15", "bf": "3", "b_strategy": "0"}
X265 = {"preset": "ultrafast", "x265-params": "log-level=none:keyint=15:pools=none:qp=16"}
VPX = {"deadline": "realtime", "cpu-used": "8", "g": "15"}
FINE = {"qmin": "2", "qmax": "2"}


@dataclass(frozen=True)
class Kind:
    """`video` is what `write_video` gets, and `edit` changes the written bytes."""

    video: dict[str, Any] = field(default_factory=dict)
    edit: Callable[[bytes], bytes] = bytes
    slack: int = 0
    colour_slack: int = 6
    frames: list[int] | None = None
    silent: tuple[int, ...] = ()
    shape: tuple[int, int] = (64, 96)

    def write(self, path: Path) -> Path:
        write_video(path, SECONDS, **self.video)
        path.write_bytes(self.edit(path.read_bytes()))
        return path

    def check(self, info: ClipInfo, clip: Clip) -> None:
        seconds = range(SECONDS)
        assert (info.source_seconds, info.seconds) == (SECONDS, tuple(seconds))
        assert clip.frames.shape == (SECONDS, *self.shape, 3)
        assert_looks_right(clip, self.colour_slack)
        if self.frames:
            assert numbers(clip) == self.frames
        else:
            assert_shows(clip, seconds, self.video.get("fps", 10), self.slack)
        assert info.has_sound == (self.video.get("audio", "aac") is not None)
        if not info.has_sound:
            assert not clip.sound.any()
        elif self.silent:
            assert pitches(clip) == [0 if t in self.silent else pitch(t) for t in seconds]
        else:
            assert_sounds(clip, seconds)


def kind(slack: int = 0, **video: Any) -> Kind:
    return Kind(video, slack=slack)


def tagged(**tags: Any) -> Callable[[av.VideoStream], None]:
    def prepare(stream: av.VideoStream) -> None:
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)

    return prepare


def turned(quarters: int, mirror: bool = False) -> Kind:
    """Stored so that turning it anticlockwise, and then mirroring it, makes it upright."""

    def paint(number: int, _: tuple[int, int]) -> np.ndarray:
        upright = draw(number, (96, 64))
        return np.rot90(upright[:, ::-1] if mirror else upright, -quarters).copy()

    def prepare(stream: av.VideoStream) -> None:
        stream.set_display_rotation(90 * quarters, hflip=mirror)

    return kind(size=(64, 96) if quarters % 2 else (96, 64), paint=paint, prepare=prepare)


def wide(transfer: int, to_signal: Callable[[np.ndarray], np.ndarray]) -> Kind:
    """The picture in BT.2020, with `to_signal` from light (1 is white) to level."""
    to_bt2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]

    def paint(number: int, size: tuple[int, int]) -> np.ndarray:
        light = (draw(number, size) / 255) ** 2.4 @ np.transpose(to_bt2020)
        return np.rint(255 * to_signal(light)).astype(np.uint8)

    prepare = tagged(colorspace=9, color_primaries=9, color_trc=transfer)
    video = {"codec": "libx265", "pix_fmt": "yuv420p10le", "options": X265}
    # Near the edge of BT.709 one level of the signal is several of the result.
    return Kind({**video, "paint": paint, "prepare": prepare}, colour_slack=14)


def pq(light: np.ndarray) -> np.ndarray:
    power = (light * 203 / 10000) ** (2610 / 16384)
    return ((107 / 128 + 2413 / 128 * power) / (1 + 2392 / 128 * power)) ** (2523 / 32)


def hlg(light: np.ndarray) -> np.ndarray:
    scene = (light * 203 / 1000) ** (1 / 1.2)
    upper = 0.17883277 * np.log(np.maximum(12 * scene, 1) - 0.28466892) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), upper)


def declaring(seconds: float) -> Callable[[bytes], bytes]:
    """Overwrite the duration in a Matroska header."""

    def edit(data: bytes) -> bytes:
        at = data.index(b"\x44\x89\x88") + 3
        return data[:at] + struct.pack(">d", 1000 * seconds) + data[at + 8 :]

    return edit


KINDS = {
    # Containers and codecs.
    "plain.mp4": kind(),
    "b_frames.mp4": kind(options=B_FRAMES),
    "fragmented.mp4": kind(muxer={"movflags": "frag_keyframe+empty_moov"}, slack=1),
    "trailer.mp4": Kind(edit=lambda data: data + b"\x7fnot a box, as phones append"),
    "h264.mov": kind(options=B_FRAMES),
    "h264.mkv": kind(options=B_FRAMES),
    "h264.flv": kind(options=B_FRAMES, slack=1),
    "h264.m2ts": kind(options=B_FRAMES, audio="ac3", rate=48000, slack=1),
    "transport_stream.mp4": kind(options=B_FRAMES, container="mpegts", slack=1),
    "bare.h264": kind(options=B_FRAMES, audio=None),
    "b_frames.avi": kind(options=B_FRAMES, audio="pcm_s16le"),
    "mpeg4.avi": kind(codec="mpeg4", options=FINE, audio="libmp3lame", slack=1),
    "mpeg4_b.avi": kind(codec="mpeg4", options={**FINE, "bf": "2"}, audio="pcm_s16le"),
    "mpeg2.mpg": kind(
        codec="mpeg2video", options={**FINE, "bf": "2"}, fps=25, audio="mp2", slack=1
    ),
    "wmv2.wmv": kind(codec="wmv2", options=FINE, audio=None),
    "h263.3gp": Kind({"codec": "h263", "size": (128, 96), "options": FINE}, shape=(96, 140)),
    "hevc.mp4": kind(codec="libx265", options=X265),
    "prores.mov": kind(codec="prores", pix_fmt="yuv422p10le", audio="pcm_s24le", rate=96000),
    "vp9.webm": kind(codec="libvpx-vp9", options=VPX, audio="libopus", rate=48000),
    "browser.webm": kind(codec="libvpx", options=VPX, audio="libopus", muxer={"live": "1"}),
    "vp8.ogv": kind(codec="libvpx", options=VPX, audio="flac"),
    "animation.gif": Kind({"codec": "gif", "pix_fmt": "rgb8", "audio": None}, colour_slack=45),
    # Time.
    "ntsc.mp4": kind(fps=Fraction(30000, 1001)),
    "starts_late.mp4": kind(offset=5, slack=1),
    "clock_wraps.ts": kind(offset=2**33 // 90000 - 1, slack=1),
    "says_longer.mkv": Kind(edit=declaring(400_000)),
    "says_shorter.mkv": Kind(edit=declaring(1)),
    "variable_rate.mp4": Kind({"numbers": [0, 1, 4, 6, 26, 35, 36, 39]}, frames=[4, 6, 6, 35]),
    "picture_late.mkv": Kind({"numbers": range(18, 40)}, frames=[18, 18, 25, 35]),
    "picture_short.mp4": Kind({"numbers": range(18)}, frames=[5, 15, 17, 17]),
    "one_picture.mkv": Kind({"numbers": [0]}, frames=[0, 0, 0, 0]),
    "sound_late.mkv": Kind({"sounding": [2, 3], "audio": "pcm_s16le"}, silent=(0, 1)),
    "sound_short.mp4": Kind({"sounding": [0, 1]}, silent=(2, 3)),
    "sound_gap.mkv": Kind({"sounding": [0, 3], "audio": "pcm_s16le"}, silent=(1, 2)),
    # Sound.
    "no_sound.mp4": kind(audio=None),
    "u8.avi": kind(audio="pcm_u8", rate=8000),
    "surround.mp4": kind(layout="5.1", rate=48000),
    "eight_channels.mkv": kind(layout="7.1", audio="flac"),
    # Shape and colour.
    **{f"turned_{quarters}.mp4": turned(quarters) for quarters in (1, 2, 3)},
    **{f"mirrored_{quarters}.mp4": turned(quarters, mirror=True) for quarters in range(4)},
    "anamorphic.mp4": kind(size=(48, 64), prepare=tagged(sample_aspect_ratio=Fraction(2))),
    "odd.mp4": kind(size=(97, 65), pix_fmt="yuv444p"),
    "tiny.mp4": Kind({"size": (16, 8), "options": {"qp": "0"}}, colour_slack=25, shape=(8, 16)),
    "large.mp4": Kind({"size": (1280, 720), "fps": 2}, shape=(336, 598)),
    "interlaced.ts": kind(options={**B_FRAMES, "flags": "+ildct+ilme"}, slack=1),
    "interlaced_bt709.mov": kind(
        options={"flags": "+ildct"}, prepare=tagged(colorspace=1, color_range=2)
    ),
    "bt709.mp4": kind(prepare=tagged(colorspace=1, color_primaries=1, color_trc=1)),
    "reserved_tags.mp4": kind(prepare=tagged(colorspace=3, color_primaries=3, color_trc=3)),
    "full_range.mp4": kind(prepare=tagged(color_range=2, colorspace=1)),
    "mjpeg.avi": kind(codec="mjpeg", pix_fmt="yuvj422p", options=FINE, audio="pcm_s16le"),
    "rgb.mov": kind(codec="qtrle", pix_fmt="rgb24"),
    "pq.mp4": wide(16, pq),
    "hlg.mov": wide(18, hlg),
    "bt2020.mp4": wide(1, lambda light: light ** (1 / 2.4)),
}
