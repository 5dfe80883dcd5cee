"""Find the frame that is on screen at given times, by the cheapest way that is safe."""

import math
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, dropwhile
from pathlib import Path

import av

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.video.container import check_picture_size
from shrike_avqa.features.video.packets import (
    WITHOUT_PTS,
    Packet,
    Stretch,
    decode_stamp,
    plan_seeks,
    read_packets,
    stamp,
    tick,
)
from shrike_avqa.features.video.shortcuts import (
    RESTARTABLE,
    SparseDecoder,
    Unsafe,
    nearby_groups,
    starts_afresh,
)
from shrike_avqa.features.video.source import Source, open_source

MAX_LOST = 1.0  # seconds for which an earlier picture may stand in for damaged ones


def frames_at(path: Path, times: Sequence[float]) -> Iterator[av.VideoFrame]:
    """One decoded frame for each of the ascending `times`, in seconds of the file's clock.

    Before the picture starts this is its first frame, and after it ends its last.
    """
    done = 0
    for read in (
        partial(sparse_frames, seek=True),
        partial(sparse_frames, seek=False),
        dense_frames,
    ):
        with open_source(path) as source, suppress(Unsafe):
            for frame in read(source, times[done:]):
                check_picture_size(frame.width, frame.height)
                done += 1
                yield frame
        if done == len(times):
            return


def sparse_frames(source: Source, times: Sequence[float], seek: bool) -> Iterator[av.VideoFrame]:
    """`frames_at` with the short cuts. Raises `Unsafe` where they do not hold."""
    video = source.video
    if video.codec.canonical_name not in RESTARTABLE or not _has_pts(source):
        raise Unsafe
    for place, stretch in plan_seeks(source, times) if seek else [Stretch(None, list(times))]:
        if place is not None:
            source.container.seek(place, stream=video)
        packets = dropwhile(lambda packet: not packet.is_keyframe, read_packets(source, "video"))
        if (key := next(packets, None)) is None:
            raise Unsafe
        targets = [to_ticks(time, video) for time in stretch]
        if place is None:
            first = max(stamp(key), video.start_time or 0) if key.is_discard else stamp(key)
            targets = [max(target, first) for target in targets]
        elif not starts_afresh(video, key):
            raise Unsafe
        yield from SparseDecoder(video).pictures(chain([key], packets), targets)


def dense_frames(source: Source, times: Sequence[float]) -> Iterator[av.VideoFrame]:
    """`frames_at` by decoding every frame around the times. Brief damage is passed over."""
    targets = deque(to_ticks(time, source.video) for time in times)
    packets = read_packets(source, "video")
    # HEVC numbers its pictures across most key frames, so a jump would need a restart.
    if source.video.codec.canonical_name in RESTARTABLE - {"hevc"}:
        packets = nearby_groups(source.video, packets, list(targets))
    shown, lost_since = None, None
    for time, frame in chain(_timed_frames(source, packets), [(math.inf, None)]):
        while shown is not None and targets and targets[0] < time:
            if lost_since is not None and (targets[0] - lost_since) * tick(source.video) > MAX_LOST:
                second = (lost_since - (source.video.start_time or 0)) * tick(source.video)
                raise UnreadableVideo(f"the picture is damaged from second {second:.0f}")
            targets.popleft()
            yield shown
        if not targets:
            return
        if frame is not None:
            shown, lost_since = frame, None
        elif lost_since is None:
            lost_since = time
    raise UnreadableVideo("no picture can be decoded: the file is damaged or encrypted")


def to_ticks(time: float, stream: av.VideoStream) -> int:
    """The last timestamp that is not after `time`, with room for the rounding of floats."""
    return math.floor(time / tick(stream) + 1e-3)


def _has_pts(source: Source) -> bool:
    return source.format not in WITHOUT_PTS or not source.video.codec_context.reorder_depth


def _timed_frames(
    source: Source, packets: Iterator[Packet]
) -> Iterator[tuple[float, av.VideoFrame | None]]:
    """Each frame in order of showing, with its time in ticks; None for a damaged packet."""
    codec = source.video.codec_context
    has_pts, latest = _has_pts(source), -math.inf
    # A frame leaves the decoder `reorder_depth` packets after the one whose turn it takes.
    turns: deque[int] = deque()
    packet: Packet | None
    for packet in chain(packets, [None]):
        if packet is not None:
            turns.append(decode_stamp(packet))
        try:
            frames = codec.decode(packet)
        except av.FFmpegError:
            frames = []
            if packet is not None:
                yield turns.pop(), None
        while len(turns) > codec.reorder_depth + 1:
            turns.popleft()
        for frame in frames:
            turn = turns.popleft() if turns else latest + (frame.duration or 1)
            has_pts = has_pts and frame.pts is not None and frame.pts >= latest
            latest = frame.pts if has_pts and frame.pts is not None else turn
            yield latest, frame
