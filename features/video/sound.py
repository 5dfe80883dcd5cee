"""Read chosen seconds of one sound track, placed by timestamp, as one channel."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import cast

import av
import numpy as np
import soxr
from numpy.typing import NDArray

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.video.packets import Packet, plan_seeks, read_packets, stamp, tick
from shrike_avqa.features.video.source import Source

WARM_UP = 0.5  # seconds decoded before a wanted second, for the decoder's and resampler's memory
RUN_OUT = 0.1  # and after it, for the resampler's look-ahead
INTERLEAVE = 3.0  # seconds by which sound may be stored ahead of its picture
JITTER = 0.03  # seconds; timestamps are rounded, so only a larger step is a gap or an overlap
MAX_LOST = 0.1  # the share of packets that may be damaged, and count as silence

Samples = NDArray[np.float32]
Mix = Callable[[Samples], Samples]  # from about a second of [channels, samples] to [samples]


def average(channels: Samples) -> Samples:
    """FFmpeg's own mix-down would be 3 dB louder."""
    mono: Samples = channels.mean(axis=0, dtype=np.float32)
    return mono


def read_track(source: Source, starts: Sequence[float], rate: int, mix: Mix) -> Samples | None:
    """The second from each of the ascending `starts` (the file's clock), as [len(starts), rate].

    Gaps are silence. None if the track is empty.
    """
    track, unit = Track(starts, rate, mix), tick(source.streams[-1])
    count = damaged = 0
    batched, previous = source.may_lack_times, None
    for packet in _packets_near(source, unit, starts):
        count += 1
        # Not the source's own decoder: each part of a transport stream may have another codec.
        if not (decoder := packet.stream.codec_context):
            raise UnreadableVideo(
                "its audio is in a codec that FFmpeg cannot decode; convert the file"
            )
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            damaged += 1
            continue
        follows, previous = batched and packet.pts == previous, packet.pts
        for frame in frames:
            track.add(frame, None if follows or frame.pts is None else frame.pts * unit)
    if damaged > max(2, MAX_LOST * count):
        raise UnreadableVideo("the sound is damaged or encrypted")
    return track.finish() if count else None


def _packets_near(source: Source, unit: float, starts: Sequence[float]) -> Iterator[Packet]:
    """The packets of the wanted seconds, with enough before and after each."""
    stretches = plan_seeks(source, [start - INTERLEAVE for start in starts])
    places = {times[0]: place for place, times in stretches if place is not None}
    waiting, before = deque(starts), None
    for packet in read_packets(source, "audio"):
        packet.pts = stamp(packet)
        time = packet.pts * unit
        while waiting and time > waiting[0] + 1 + RUN_OUT:
            waiting.popleft()
        if waiting and time < waiting[0] - WARM_UP:
            before = packet  # the last of these may be long enough to reach the wanted second
            if (place := places.pop(waiting[0] - INTERLEAVE, None)) is not None:
                source.container.seek(place, stream=source.video)
            continue
        if before is not None:
            yield before
            before = None
        yield packet
        if not waiting:
            return
    if before is not None:
        yield before


class Track:
    """Resamples each unbroken run of frames, and keeps what falls in the wanted seconds."""

    def __init__(self, starts: Sequence[float], rate: int, mix: Mix) -> None:
        self._origin, self._rate, self._mix = starts[0], rate, mix
        self._starts = np.rint((np.array(starts) - self._origin) * rate).astype(int)
        self._sound = np.zeros((len(starts), rate), np.float32)
        self._run: Run | None = None

    def add(self, frame: av.AudioFrame, time: float | None) -> None:
        run = self._run
        time = time if time is not None else run.end if run else self._origin
        if run is None or not run.continues(frame, time):
            self._end_run()
            run = self._run = Run(frame, time, self._rate)
        if run.add(frame) >= frame.sample_rate:
            self._place(run, last=False)

    def finish(self) -> Samples:
        self._end_run()
        return np.nan_to_num(self._sound, copy=False)

    def _end_run(self) -> None:
        if self._run is not None:
            self._place(self._run, last=True)

    def _place(self, run: "Run", last: bool) -> None:
        at = round((run.start - self._origin) * self._rate) + run.given
        samples = run.take(self._mix, last)
        end = at + len(samples)
        for row in np.flatnonzero((self._starts < end) & (self._starts + self._rate > at)):
            start = self._starts[row]
            low, high = max(at, start), min(end, start + self._rate)
            self._sound[row, low - start : high - start] = samples[low - at : high - at]


class Run:
    """Frames of one format that follow each other without a gap."""

    def __init__(self, first: av.AudioFrame, start: float, rate: int) -> None:
        self.start = self.end = start
        self.given = 0  # samples returned so far
        self._kind = self._kind_of(first)
        self._queue = av.AudioFifo()
        self._to_float = av.AudioResampler("fltp")
        self._resampler = soxr.ResampleStream(first.sample_rate, rate, 1, "float32")

    def continues(self, frame: av.AudioFrame, time: float) -> bool:
        return abs(time - self.end) <= JITTER and self._kind_of(frame) == self._kind

    def add(self, frame: av.AudioFrame) -> int:
        """Queue a frame, and return how many samples wait."""
        frame.pts = None  # the queue would refuse rounded timestamps
        self._queue.write(frame)
        self.end += frame.samples / frame.sample_rate
        return self._queue.samples

    def take(self, mix: Mix, last: bool) -> Samples:
        """The queued sound, mixed and resampled."""
        queued = self._queue.read()
        parts = [] if queued is None else self._to_float.resample(queued)
        mono = [mix(cast(Samples, part.to_ndarray())) for part in parts]
        joined = np.concatenate([np.zeros(0, np.float32), *mono])
        samples: Samples = self._resampler.resample_chunk(joined, last=last)
        self.given += len(samples)
        return samples

    @staticmethod
    def _kind_of(frame: av.AudioFrame) -> tuple[int, str, str]:
        return frame.sample_rate, frame.format.name, frame.layout.name
