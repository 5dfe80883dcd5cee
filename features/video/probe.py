"""Learn what must be known before decoding. Length comes from packets, since headers lie."""

import math
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.video.aperture import Aperture, read_aperture
from shrike_avqa.features.video.packets import is_seekable, read_packets, seek_to_end, stamp, tick
from shrike_avqa.features.video.source import Source, open_source

MAX_HOURS = 24
ROOM_FOR_INDEX = 16384  # bytes that may follow the last packet of a small file


@dataclass(frozen=True)
class Probe:
    """What a video's packets say about it. Times are in seconds of the file's own clock."""

    start: float  # the first start of picture or sound
    end: float  # and the last end
    pixel_aspect: Fraction
    aperture: Aperture | None
    is_irregular: bool  # as in `Source`

    @property
    def seconds(self) -> int:
        return max(1, round(self.end - self.start))


def probe(path: Path) -> Probe:
    """Raises `UnreadableVideo` for a file that is too long, cut short or without pictures."""
    with open_source(path) as source:
        if not is_seekable(source):
            return _scan(source)
        try:
            seek_to_end(source)
            return _scan(source)
        except (av.FFmpegError, UnreadableVideo):
            pass  # perhaps only the index is at fault
    with open_source(path) as source:
        return _scan(source)


def _scan(source: Source) -> Probe:
    streams = source.streams
    ticks = {True: tick(source.video), False: tick(streams[-1])}
    # A stream's own start leaves out the encoder's priming, which its first packet includes.
    starts = [s.start_time * tick(s) for s in streams if s.start_time is not None]
    start, end = min(starts, default=None), -math.inf
    pictures = position = 0
    for packet in read_packets(source, "video", "audio", repeats=True):
        if packet.is_discard:
            continue
        is_picture = packet.stream is source.video
        time = stamp(packet) * ticks[is_picture]
        start = time if start is None else start
        if position and time > end + 1 and _is_hole(source, position, packet.pos or 0):
            raise UnreadableVideo(
                f"the file is damaged: seconds {end - start:.0f} to {time - start:.0f} are blank; "
                "download or copy it again"
            )
        end = max(end, time + (packet.duration or 0) * ticks[is_picture])
        if end - start > MAX_HOURS * 3600:
            raise UnreadableVideo(f"the video is over the limit of {MAX_HOURS} hours; split it")
        pictures += is_picture
        position = max(position, (packet.pos or 0) + packet.size)

    if start is None or not pictures:
        raise UnreadableVideo("the file has no picture: its video stream is empty")
    if source.format == "gif" and pictures == 1:
        raise UnreadableVideo("it is a still picture, not a video")
    declared = source.declared_seconds
    # Some containers declare the time of their end, and others their length.
    if max(end, end - start) < declared - 1 and _lost_packets(source, position):
        raise UnreadableVideo(
            f"the file is truncated or damaged: only {end - start:.0f} of its {declared:.0f} "
            "seconds can be read; download or copy it again"
        )
    aperture = read_aperture(source)
    aspect = (aperture and aperture.pixel_aspect) or source.video.sample_aspect_ratio or Fraction(1)
    return Probe(start, end, aspect, aperture, source.is_irregular)


def _is_hole(source: Source, after: int, before: int) -> bool:
    """Whether a pause between two bytes is a part never downloaded, which Matroska skips over."""
    if source.format != "matroska" or before - after < 4096:
        return False
    with source.path.open("rb") as file:
        file.seek((after + before) // 2)
        return not any(file.read(1024))


def _lost_packets(source: Source, position: int) -> bool:
    """Whether a video that ends early, at byte `position`, is at fault rather than its header."""
    size = source.container.size or 0
    if source.format == "mov":
        last = source.video.index_entries[len(source.video.index_entries) - 1]
        return last.pos + last.size > size
    # A downloader that reserves the whole size first leaves zeros, at which reading stops.
    return source.format == "mxf" or size - position > max(size // 10, ROOM_FOR_INDEX)
