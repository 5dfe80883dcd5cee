"""Read a source's packets on one unbroken clock, and seek where its index allows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, Literal, NamedTuple, TypeAlias

import av
from av.stream import Discard, Stream

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.video.source import Source, open_part, open_source

Packet: TypeAlias = "av.Packet[Any]"

INDEXED = ("mov", "matroska")  # containers in which a seek lands exactly on a known key frame
SPLICED = ("mpegts", "mpeg")  # containers that are joined end to end, clocks and all
SPLICE_BACK, SPLICE_FORWARD = 1.0, 10.0  # seconds; a smaller jump is jitter or a real gap
WITHOUT_PTS = ("avi", "asf")  # containers that store only when a picture is decoded
LONG = 120  # seconds; a shorter video is read from start to end
SEEK_MARGIN = 1.0  # seconds; an index may hold times of decoding, not of showing
SEEK_GAIN = 3.0  # seconds that a seek must skip to be worth making


class Stretch(NamedTuple):
    """Times that are read in one go, after a seek to `place` (in the picture's ticks), if any."""

    place: int | None
    times: list[float]


def tick(stream: Stream) -> float:
    """Seconds in one unit of the stream's timestamps."""
    return float(stream.time_base or 0)


def read_packets(
    source: Source, *kinds: Literal["video", "audio"], repeats: bool = False
) -> Iterator[Packet]:
    """The picture's or the sound's packets from where the file stands, each with a `pts` or `dts`.

    `repeats` keeps the empty packets by which Theora repeats a picture. A decoder would take one
    for the end of its stream.
    """
    streams = [stream for stream in source.streams if stream.type in kinds]
    if source.format in INDEXED:
        for stream in source.container.streams:
            stream.discard = Discard.default if stream in streams else Discard.all
    if source.format not in SPLICED:
        return (p for p in _stamped(source, streams) if repeats or p.size)
    packets = _join_splices(source.video, _parts(source))
    return (p for p in packets if p.stream.type in kinds and (repeats or p.size))


def stamp(packet: Packet) -> int:
    """When the packet is shown, or failing that when it is decoded, in its stream's ticks."""
    return packet.pts if packet.pts is not None else packet.dts or 0


def decode_stamp(packet: Packet) -> int:
    """When the packet is decoded, or failing that when it is shown."""
    return packet.dts if packet.dts is not None else packet.pts or 0


def is_seekable(source: Source) -> bool:
    """Whether seeking is both exact and worth its cost."""
    return source.format in INDEXED and source.declared_seconds >= LONG


def seek_to_end(source: Source) -> None:
    """Move to the last key frame."""
    source.container.seek(1 << 60, stream=source.video)


def plan_seeks(source: Source, times: Sequence[float]) -> list[Stretch]:
    """Split ascending `times` where a key frame lets the reader skip ahead. Moves nothing."""
    if not is_seekable(source):
        return [Stretch(None, list(times))]
    if source.format == "mov":
        return _split_at_keys(source.video, times)
    # Matroska loads its index at the first seek, and no seek is sure to return to the first packet.
    with open_source(source.path) as scout:
        with suppress(av.FFmpegError):
            seek_to_end(scout)
        return _split_at_keys(scout.video, times)


def _split_at_keys(video: av.VideoStream, times: Sequence[float]) -> list[Stretch]:
    stretches: list[Stretch] = []
    entries, unit = video.index_entries, tick(video)
    reached = (video.start_time or 0) * unit
    for time in times:
        place = int((time - SEEK_MARGIN) / unit)
        found = entries.search_timestamp(place)
        skips = found >= 0 and entries[found].timestamp * unit > reached + SEEK_GAIN
        if skips or not stretches:
            stretches.append(Stretch(place if skips else None, []))
        stretches[-1].times.append(time)
        reached = time
    return stretches


def _stamped(source: Source, streams: Sequence[Stream]) -> Iterator[Packet]:
    """Bare streams have no timestamps and MPEG program streams have few: count on from the last."""
    following = {stream.index: 0 for stream in streams}
    guessed = source.format in WITHOUT_PTS
    for packet in source.container.demux(*streams):
        if packet.dts is None and packet.pts is None:
            # PyAV ends with a blank packet for each stream, and fails at one that began mid-file.
            if not packet.size and packet.pos is None:
                return
            packet.dts = following[packet.stream_index]
        if guessed and packet.stream_index == source.video.index:
            packet.pts = decode_stamp(packet)  # FFmpeg's own guess is a frame late for H.264
        following[packet.stream_index] = decode_stamp(packet) + (packet.duration or 0)
        yield packet


def _parts(source: Source) -> Iterator[Iterator[Packet]]:
    yield _stamped(source, source.streams)
    for part in source.parts[1:]:
        with open_part(source.path, part, source.rank) as later:
            old, new = source.video.codec.canonical_name, later.video.codec.canonical_name
            if old != new:
                raise UnreadableVideo(
                    f"its picture changes from {old} to {new} part way; convert or split the file"
                )
            yield _continuing(source.video, later)


def _continuing(video: av.VideoStream, later: Source) -> Iterator[Packet]:
    """A later part's packets, a picture first. Pictures go on in `video`, and in its decoder."""
    early: list[Packet] | None = []
    for packet in _stamped(later, later.streams):
        if packet.stream is later.video:
            packet.stream = video
            yield packet
            yield from early or ()
            early = None
        elif early is None:
            yield packet
        else:
            early.append(packet)


def _join_splices(video: av.VideoStream, parts: Iterable[Iterator[Packet]]) -> Iterator[Packet]:
    """Close up jumps of the clock. Both streams take one shift, so that they stay in step."""
    shifts: dict[bool, int] = {}  # of the picture (True) and of the sound
    ends: dict[bool, int] = {}
    newest, unit = 0, tick(video)  # MPEG's streams all count at one rate
    for number, packets in enumerate(parts):
        for count, packet in enumerate(packets):
            key, time = packet.stream is video, decode_stamp(packet)
            shift = shifts.setdefault(key, newest)
            back = (ends.get(key, time + shift) - time - shift) * unit
            # From either stream, because one that only paused comes back level with the other.
            forward = (time + shift - max(ends.values(), default=time)) * unit
            if back > SPLICE_BACK or forward > SPLICE_FORWARD:
                if shift == newest:
                    newest = max(ends.values()) - time
                shift = shifts[key] = newest
            ends[key] = time + shift + (packet.duration or 0)
            if number and not count:  # a new part's sound goes by its first picture
                shifts, ends, newest = {key: shift}, {key: ends[key]}, shift
            if packet.pts is not None:
                packet.pts += shift
            if packet.dts is not None:
                packet.dts += shift
            yield packet
