"""Small generated videos whose every frame and second can be told apart after decoding.

A frame has four bands. From the top: a white mark at the left, for orientation; two rows of eight
cells that spell the frame's number in binary; and a patch of `COLOUR`. Second t sounds at
`pitch(t)`.
"""

import subprocess
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

COLOUR = (40, 170, 90)
LEVEL = 0.3


def pitch(second: int) -> int:
    return 300 + 70 * (second % 40)


def draw(number: int, size: tuple[int, int]) -> np.ndarray:
    """Frame `number` as RGB [height, width, 3]."""
    cells = np.full((4, 8, 3), 30, np.uint8)
    cells[0, :2] = 230
    cells[1:3][(number >> np.arange(16) & 1).reshape(2, 8) == 1] = 230
    cells[3] = COLOUR
    width, height = size
    return cells.take(np.arange(width) * 8 // width, 1).take(np.arange(height) * 4 // height, 0)


def read_cells(frame: np.ndarray) -> np.ndarray:
    """The colour at the centre of each cell, [4, 8, 3]."""
    height, width, _ = frame.shape
    rows, columns = (np.arange(4) * 2 + 1) * height // 8, (np.arange(8) * 2 + 1) * width // 16
    return frame[rows][:, columns].astype(int)


def read_number(frame: np.ndarray) -> int:
    bits = read_cells(frame)[1:3].mean(axis=-1).ravel() > 128
    return int(bits @ (1 << np.arange(16)))


def read_pitch(second: np.ndarray) -> int:
    """The strongest frequency in one second of sound, or 0 for silence."""
    return int(np.abs(np.fft.rfft(second)).argmax()) if second.std() > 0.03 else 0


def write_video(
    path: Path,
    seconds: float = 3,
    size: tuple[int, int] = (96, 64),
    *,
    fps: int | Fraction = 10,
    codec: str = "libx264",
    pix_fmt: str = "yuv420p",
    options: Mapping[str, str] | None = None,
    numbers: Iterable[int] | None = None,
    paint: Callable[[int, tuple[int, int]], np.ndarray] = draw,
    prepare: Callable[[av.VideoStream], None] | None = None,
    audio: str | None = "aac",
    rate: int = 16000,
    layout: str = "mono",
    sounding: Iterable[int] | None = None,
    container: str | None = None,
    muxer: Mapping[str, str] | None = None,
    offset: int = 0,
) -> Path:
    """Write a video and return its path. `audio=None` leaves out the sound track.

    `numbers` are the frames to keep and `sounding` the seconds of sound to keep; the rest are gaps.
    `prepare` may tag the video stream, `muxer` holds the container's options, and `offset` is the
    second at which the clock starts.
    """
    if options is None:
        options = {"preset": "ultrafast"} if codec == "libx264" else {}
    with av.open(f"file:{path}", "w", container, container_options=dict(muxer or {})) as output:
        video = output.add_stream(codec, fps, {"threads": "1", **options})
        video.width, video.height, video.pix_fmt = *size, pix_fmt
        if prepare:
            prepare(video)
        track = output.add_stream(audio, rate, layout=layout) if audio else None
        packets = []
        reformatter = av.video.reformatter.VideoReformatter()
        matrix = {1: "ITU709", 9: "BT2020"}.get(video.colorspace, "ITU601")
        levels = "JPEG" if "yuvj" in pix_fmt or video.color_range == 2 else "MPEG"
        colour = {"dst_colorspace": matrix, "dst_color_range": levels} if "yuv" in pix_fmt else {}
        for number in range(round(seconds * fps)) if numbers is None else numbers:
            frame = av.VideoFrame.from_ndarray(paint(number, size), "rgb24")
            frame = reformatter.reformat(frame, format=pix_fmt, threads=1, **colour)
            frame.pts, frame.time_base = number + round(offset * fps), 1 / Fraction(fps)
            packets += video.encode(frame)
        packets += video.encode(None)
        if track:
            for second in range(int(np.ceil(seconds))) if sounding is None else sounding:
                times = np.arange(round(min(1, seconds - second) * rate)) / rate
                tone = (LEVEL * np.sin(2 * np.pi * pitch(second) * times)).astype(np.float32)
                channels = np.tile(tone, (track.layout.nb_channels, 1))
                samples = av.AudioFrame.from_ndarray(channels, "fltp", layout)
                samples.sample_rate, samples.time_base = rate, Fraction(1, rate)
                samples.pts = (second + offset) * rate
                packets += track.encode(samples)
            packets += track.encode(None)
        output.mux(sorted(packets, key=lambda packet: (packet.dts or 0) * packet.time_base))
    return path


def convert(source: Path, name: str, options: str) -> Path:
    """Make `name` beside `source` with the ffmpeg program, for layouts that PyAV cannot write."""
    target = source.with_name(name)
    command = ["ffmpeg", "-nostdin", "-v", "error", "-i", source, *options.split(), target]
    subprocess.run(command, check=True)
    return target


def remux(path: Path, *sources: Path, shift: int = 0) -> Path:
    """Copy every stream of `sources`, moved by `shift` seconds. The last file's are the default."""
    with ExitStack() as stack:
        output = stack.enter_context(av.open(f"file:{path}", "w"))
        packets = []
        for source in sources:
            container = stack.enter_context(av.open(f"file:{source}"))
            copies = [output.add_stream_from_template(stream) for stream in container.streams]
            for copy in copies:
                copy.disposition = int(source == sources[-1])
            for packet in container.demux():
                if packet.size:
                    ticks = round(shift / packet.time_base)
                    packet.pts += ticks
                    packet.dts = None if packet.dts is None else packet.dts + ticks
                    packet.stream = copies[packet.stream_index]
                    packets.append(packet)
        output.mux(packets)
    return path
