"""Find the sound that a listener would hear, where the best track's average has lost it."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from numpy.typing import NDArray

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.video.sound import Samples, average, read_track
from shrike_avqa.features.video.source import Source, open_source
from shrike_avqa.features.video.tracks import is_commentary

# Levels are root mean squares over a second, where 1 is full scale.
FAINT, WEAK, SILENT, AUDIBLE = 0.05, 0.02, 0.003, 0.001  # -26, -34, -50 and -60 dB
# A second is lost if it is under such a level, and another reading of it so many times louder.
# One channel in six is a sixth as loud, which is a loss only where it leaves too little.
LOST_IN_AVERAGE = ((FAINT, 7), (WEAK, 5))
LOST_IN_TRACK = ((SILENT, 10),)
# Shares of the audible seconds. Spaced microphones cancel the odd note, and a track may rest.
SOME, NEARLY_ALL = 0.25, 0.9
DEAD = 0.01  # a channel's level, as a share of the loudest


class Sound(NamedTuple):
    samples: Samples | None  # [seconds, rate]; None if the video has no sound
    recovered: bool  # whether it is anything but the average of the best track's channels


def sound_at(path: Path, starts: Sequence[float], rate: int) -> Sound:
    """The second from each of the ascending `starts` (the file's clock), as one channel."""
    with open_source(path) as source:
        count, channels = source.track_count, _camera_channels(source)
        spoken = [rank for rank, track in enumerate(source.tracks) if is_commentary(track)]
        if not count:
            return Sound(None, False)
        best, failure = None, None
        try:
            best, recovered = _listen(source, starts, rate)
        except UnreadableVideo as error:
            recovered, failure = True, error
    heard = np.zeros((len(starts), rate), np.float32) if best is None else best
    if np.mean(levels(heard) < SILENT) < SOME:
        return Sound(best, recovered)

    others: list[Samples] = []
    for rank in range(1, count):
        if failure and rank in spoken:
            break  # it is no stand-in for sound that is there but damaged
        try:
            with open_source(path, rank) as source:
                other = _listen(source, starts, rate).samples
        except UnreadableVideo as error:
            failure, other = failure or error, None
        if rank < channels:
            others += [] if other is None else [other]
            if rank == channels - 1 and others:
                mixed = np.stack([align(np.stack(s)) for s in zip(heard, *others, strict=True)])
                if _lost_share(heard, mixed, LOST_IN_TRACK) >= SOME:
                    return Sound(mixed, True)
        elif other is not None and _lost_share(heard, other, LOST_IN_TRACK) >= NEARLY_ALL:
            return Sound(other, True)
    if failure and levels(heard).max() < AUDIBLE:
        raise failure
    return Sound(best, recovered)


def may_be_lost(source: Source, plain: Samples) -> bool:
    """Whether `sound_at` could recover anything, given the average of the best track."""
    rounding = 1.01  # `plain` may have been stored in 16 bits
    if source.track_count > 1 and np.mean(levels(plain) < SILENT * rounding) >= SOME:
        return True
    if source.format == "mov" and source.tracks[0].channels == 1:
        return False  # in other containers, channels may be added part way
    return bool(np.mean(levels(plain) < FAINT * rounding) >= SOME)


def levels(rows: Samples) -> NDArray[np.float32]:
    power: NDArray[np.float32] = np.einsum("ij,ij->i", rows, rows) / rows.shape[1]
    return np.sqrt(power)


def align(channels: Samples) -> Samples:
    """The average of the channels that are not dead, each turned to add to those before it."""
    channels = np.nan_to_num(channels)
    loudness = levels(channels)
    live = channels[loudness >= DEAD * loudness.max()]
    total: Samples = live[0].copy()
    for channel in live[1:]:
        total += -channel if np.einsum("i,i", total, channel) < 0 else channel
    total /= len(live)
    return total


def _listen(source: Source, starts: Sequence[float], rate: int) -> Sound:
    """One track. It is decoded again only if averaging made some stretch much fainter."""
    fainter = False

    def watched(channels: Samples) -> Samples:
        nonlocal fainter
        mono = average(channels)
        if len(channels) > 1 and not fainter:
            fainter = levels(channels).max() > max(AUDIBLE, 4 * levels(mono[None])[0])
        return mono

    plain = read_track(source, starts, rate, watched)
    if plain is not None and fainter and np.mean(levels(plain) < FAINT) >= SOME:
        with open_source(source.path, source.rank) as again:
            aligned = read_track(again, starts, rate, align)
        if aligned is not None and _lost_share(plain, aligned, LOST_IN_AVERAGE) >= SOME:
            return Sound(aligned, True)
    return Sound(plain, False)


def _lost_share(sound: Samples, other: Samples, limits: Sequence[tuple[float, int]]) -> float:
    """Of the seconds that can be heard, the share that only `other` has."""
    ours, theirs = levels(sound), levels(other)
    lost = np.any([(ours < level) & (theirs > gain * ours) for level, gain in limits], axis=0)
    lost &= theirs > AUDIBLE
    kept = ~lost & (ours >= SILENT)
    return float(lost.sum() / max(1, lost.sum() + kept.sum()))


def _camera_channels(source: Source) -> int:
    """How many of the best tracks are channels of one recording: mono PCM, in one language."""

    def is_channel(track: av.AudioStream) -> bool:
        raw = bool(track.codec_context) and track.codec.name.startswith("pcm_")
        alike = track.language == source.tracks[0].language and not is_commentary(track)
        return raw and alike and track.channels == 1

    return [*map(is_channel, source.tracks), False].index(False)
