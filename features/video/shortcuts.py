"""Decode only the packets that the wanted pictures depend on.

Two things are left out: the rest of a group of pictures after its last wanted one, and in H.264
the pictures that no other refers to. The wanted pictures are the same, bit for bit.
"""

import heapq
import math
from collections import deque
from collections.abc import Iterator, Sequence

import av

from shrike_avqa.features.video.packets import Packet, stamp

# Codecs whose decoders can start afresh at a key frame.
RESTARTABLE = frozenset(
    {"h264", "hevc", "av1", "vp8", "vp9", "mpeg1video", "mpeg2video", "mpeg4", "theora", "flv1"}
    | {"h263", "wmv1", "wmv2", "wmv3", "mjpeg", "prores", "dnxhd", "dvvideo"}
)
MAX_REORDER = 16  # no codec sends more pictures than this ahead of one that is shown before them
MAX_HELD_BYTES, MAX_HELD_PACKETS = 32 << 20, 2000  # a whole recording may be one group
IDR_SLICE = 5


class Unsafe(Exception):
    """The stream broke an assumption of the short cuts, and needs a plainer way of reading."""


def starts_afresh(stream: av.VideoStream, packet: Packet) -> bool:
    """Whether the pictures shown from this packet on need no earlier packet.

    H.264 also marks recovery points as key frames (open groups, intra refresh). Only an IDR
    picture gives the guarantee.
    """
    if not packet.is_keyframe or stream.codec.canonical_name != "h264":
        return packet.is_keyframe
    data, header = bytes(packet), stream.codec_context.extradata or b""
    if len(header) < 5 or header[0] != 1:  # start codes part the units
        return any(unit and unit[0] & 31 == IDR_SLICE for unit in data.split(b"\0\0\1")[1:])
    width, at = (header[4] & 3) + 1, 0  # each unit follows its length
    while at + width < len(data):
        if data[at + width] & 31 == IDR_SLICE:
            return True
        at += width + int.from_bytes(data[at : at + width])
    return False


def nearby_groups(
    stream: av.VideoStream, packets: Iterator[Packet], targets: Sequence[int]
) -> Iterator[Packet]:
    """Leave out whole groups that are far from every target, whatever their timestamps' flaws."""
    margin = 2 * (MAX_REORDER + 1)  # packets kept on each side; a field may be a packet
    waiting, held = deque(targets), list[Packet]()
    to_pass, key_at, held_bytes = margin, 0, 0
    for packet in packets:
        while waiting and stamp(packet) > waiting[0]:
            waiting.popleft()
            to_pass = margin
        if not to_pass and len(held) - key_at >= margin and starts_afresh(stream, packet):
            del held[:key_at]
            key_at, held_bytes = len(held), sum(kept.size for kept in held)
        held.append(packet)
        held_bytes += packet.size
        if to_pass or held_bytes > MAX_HELD_BYTES or len(held) > MAX_HELD_PACKETS:
            yield from held
            held.clear()
            to_pass, key_at, held_bytes = max(0, to_pass - 1), 0, 0
    yield from held


class SparseDecoder:
    """Holds packets back until it is known whether a wanted picture needs them."""

    def __init__(self, stream: av.VideoStream) -> None:
        self._stream, self._codec = stream, stream.codec_context
        self._name = stream.codec.canonical_name
        self._held: deque[Packet] = deque()
        self._held_bytes = 0
        self._keys: deque[Packet] = deque()  # the held packets that start afresh
        self._on_screen = -math.inf  # the latest pts that is not past the present target
        self._wanted: deque[float] = deque()  # the pts for each target that is not yet served
        self._last: av.VideoFrame | None = None

    def pictures(
        self, packets: Iterator[Packet], targets: Sequence[int]
    ) -> Iterator[av.VideoFrame]:
        """The picture on screen at each of the ascending `targets`, which are in ticks.

        `packets` begin with a key frame. Raises `Unsafe` rather than give any other picture.
        """
        upcoming: list[int] = []  # a heap of the pts that are past the present target
        for target in targets:
            while True:
                while upcoming and upcoming[0] <= target:
                    self._on_screen = max(self._on_screen, heapq.heappop(upcoming))
                while self._keys and stamp(self._keys[0]) <= self._on_screen:
                    yield from self._drop_before(self._keys.popleft())
                if len(upcoming) > MAX_REORDER or (packet := next(packets, None)) is None:
                    break
                if not packet.is_discard:
                    heapq.heappush(upcoming, stamp(packet))
                yield from self._hold(packet)
            self._wanted.append(self._on_screen)
            yield from self._serve()
            needed = [at for at, held in enumerate(self._held, 1) if held.pts == self._on_screen]
            for _ in range(max(needed, default=0)):
                yield from self._decode_oldest()
        yield from self._drain()

    def _hold(self, packet: Packet) -> Iterator[av.VideoFrame]:
        if packet.pts is None:
            raise Unsafe
        self._held.append(packet)
        self._held_bytes += packet.size
        if starts_afresh(self._stream, packet):
            self._keys.append(packet)
        full = self._held_bytes > MAX_HELD_BYTES or len(self._held) > MAX_HELD_PACKETS
        if full and stamp(self._held[0]) < self._on_screen:
            yield from self._decode_oldest()

    def _release(self) -> Packet:
        packet = self._held.popleft()
        self._held_bytes -= packet.size
        if self._keys and self._keys[0] is packet:
            self._keys.popleft()
        return packet

    def _decode_oldest(self) -> Iterator[av.VideoFrame]:
        packet = self._release()
        # In HEVC a "non-reference" picture may still serve a higher temporal layer.
        passed = self._name == "h264" and stamp(packet) < self._on_screen
        self._codec.skip_frame = "NONREF" if passed else "DEFAULT"
        yield from self._decode(packet)

    def _drop_before(self, key: Packet) -> Iterator[av.VideoFrame]:
        if self._held[0] is key:
            return
        yield from self._drain()
        self._codec.skip_frame = "ALL"
        while self._held[0] is not key:
            packet = self._release()
            if self._name in ("h264", "hevc"):  # it may carry parameter sets that stay in force
                yield from self._decode(packet)

    def _drain(self) -> Iterator[av.VideoFrame]:
        yield from self._decode(None)
        if self._wanted:
            raise Unsafe
        self._codec.flush_buffers()

    def _decode(self, packet: "Packet | None") -> Iterator[av.VideoFrame]:
        try:
            frames = self._codec.decode(packet)
        except av.FFmpegError as error:
            raise Unsafe from error
        for frame in frames:
            last, self._last = self._last, frame
            in_order = frame.pts is not None and (last is None or frame.pts > (last.pts or 0))
            # Interlaced H.264 may send each field in a packet of its own.
            if not in_order or (frame.interlaced_frame and self._name == "h264"):
                raise Unsafe
            yield from self._serve()

    def _serve(self) -> Iterator[av.VideoFrame]:
        while self._last is not None and self._wanted and self._wanted[0] == self._last.pts:
            self._wanted.popleft()
            yield self._last
