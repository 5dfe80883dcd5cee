"""Read a source's packets on one unbroken clock, and seek where its index allows."""

from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import av
from av.stream import Discard, Stream

from features.video.source import Source

Packet: TypeAlias = "av.Packet[Any]"

INDEXED = ("mov", "matroska")  # containers in which a seek lands exactly on a known key frame
SPLICED = ("mpegts", "mpeg")  # containers that are joined end to end, clocks and all
SPLICE_BACK, SPLICE_FORWARD = 1.0, 10.0  # seconds; a smaller jump is jitter or a real gap
SEEK_MARGIN = 1.0  # seconds; an index may hold times of decoding, not of showing
SEEK_GAIN = 3.0  # seconds that a seek must skip to be worth making


def tick(stream: Stream) -> float:
    """Seconds in one unit of the stream's timestamps."""
    return float(stream.time_base or 0)


def read_packets(source: Source, *streams: Stream) -> Iterator[Packet]:
    """The streams' packets from where the file stands, each with a `pts` or a `dts`."""
    if source.format in SPLICED:
        packets = _join_splices(_stamped(source, source.streams))
        indices = {stream.index for stream in streams}
        return (packet for packet in packets if packet.stream_index in indices)
    if source.format in INDEXED:
        for stream in source.container.streams:
            stream.discard = Discard.default if stream in streams else Discard.all
    return _stamped(source, streams)


def stamp(packet: Packet) -> int:
    """When the packet is shown, or failing that when it is decoded, in its stream's ticks."""
    return packet.pts if packet.pts is not None else packet.dts or 0


def decode_stamp(packet: Packet) -> int:
    """When the packet is decoded, or failing that when it is shown."""
    return packet.dts if packet.dts is not None else packet.pts or 0


def plan_seeks(source: Source, times: Sequence[float]) -> list[tuple[int | None, list[float]]]:
    """Split ascending `times` into stretches, each with the place to `seek` to before reading it.

    The first stretch is read from the file's start; its place is None and it may be empty.
    """
    stretches: list[tuple[int | None, list[float]]] = [(None, [])]
    entries, unit = source.video.index_entries, tick(source.video)
    reached = (source.video.start_time or 0) * unit
    for time in times:
        place = int((time - SEEK_MARGIN) / unit)
        found = entries.search_timestamp(place) if source.format in INDEXED else -1
        if found >= 0 and entries[found].timestamp * unit > reached + SEEK_GAIN:
            stretches.append((place, []))
        stretches[-1][1].append(time)
        reached = time
    return stretches


def _stamped(source: Source, streams: Sequence[Stream]) -> Iterator[Packet]:
    """Bare streams have no timestamps and MPEG program streams have few: count on from the last."""
    following = {stream.index: 0 for stream in streams}
    for packet in source.container.demux(*streams):
        if not packet.size:
            continue
        if packet.dts is None and packet.pts is None:
            packet.dts = following[packet.stream_index]
        following[packet.stream_index] = decode_stamp(packet) + (packet.duration or 0)
        yield packet


def _join_splices(packets: Iterator[Packet]) -> Iterator[Packet]:
    """Close up jumps of the clock. Both streams take one shift, so that they stay in step."""
    shifts: dict[int, int] = {}
    ends: dict[int, int] = {}
    newest = 0
    for packet in packets:
        index, unit = packet.stream_index, tick(packet.stream)
        time = decode_stamp(packet)
        shift = shifts.setdefault(index, newest)
        back = (ends.get(index, time + shift) - time - shift) * unit
        # Measured from either stream, because one that only paused comes back level with the other.
        forward = (time + shift - max(ends.values(), default=time)) * unit
        if back > SPLICE_BACK or forward > SPLICE_FORWARD:
            if shift == newest:
                newest = max(ends.values()) - time
            shift = shifts[index] = newest
        ends[index] = time + shift + (packet.duration or 0)
        if packet.pts is not None:
            packet.pts += shift
        if packet.dts is not None:
            packet.dts += shift
        yield packet
