"""Read frames with decord, for the files that it is known to read rightly.

decord counts frames and knows nothing of edit lists or late starts. So PyAV goes through the file
first, turns times into frame numbers, and refuses whatever decord would get wrong in silence.
"""

from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import groupby
from pathlib import Path
from types import ModuleType

import av
import numpy as np
from av.stream import Disposition

from shrike_avqa.errors import InputError, UnreadableVideo
from shrike_avqa.features.video.frames import to_ticks
from shrike_avqa.features.video.hdr import needs_mapping
from shrike_avqa.features.video.packets import INDEXED, read_packets, stamp
from shrike_avqa.features.video.picture import orientation
from shrike_avqa.features.video.shortcuts import starts_afresh
from shrike_avqa.features.video.source import Source, open_source

CODECS = ("h264", "vp9")  # not VP8: damage that PyAV cannot see in it makes decord hang
TOLERANCE = 2  # mean difference in 8-bit levels that two versions of swscale may have


def decord_frames_at(path: Path, times: Sequence[float]) -> Iterator[av.VideoFrame]:
    """As `frames_at`, in RGB. Raises `UnreadableVideo` for a file that needs the default."""
    decord = import_decord()
    with open_source(path) as source:
        stamps, last = _survey(source)
        targets = [to_ticks(time, source.video) for time in times]
    numbers = (np.searchsorted(stamps, targets, side="right") - 1).clip(0).tolist()
    try:
        # A descriptor, because its FFmpeg would see patterns in a name. Without `fault_tol` decord
        # hides a frame that it fails to decode behind a copy of another.
        with path.open("rb") as file:
            reader = decord.VideoReader(f"/dev/fd/{file.fileno()}", num_threads=1, fault_tol=1e-9)
        if len(reader) != len(stamps):
            raise _refusal("a file whose frames it miscounts")
        # A last guard, against what decord does to odd sizes and rare colour tags.
        theirs = reader[len(stamps) - 1].asnumpy()
        ours = last.to_ndarray(format="rgb24", threads=1)
        if theirs.shape != ours.shape or np.abs(theirs - ours.astype(np.int16)).mean() > TOLERANCE:
            raise _refusal("a picture that it decodes differently")
        for number, repeats in groupby(numbers):
            frame = av.VideoFrame.from_ndarray(reader[number].asnumpy(), "rgb24")
            yield from (frame for _ in repeats)
    except (decord.DECORDError, decord.DECORDLimitReachedError, RuntimeError) as error:
        raise _refusal("this file") from error


def import_decord() -> ModuleType:
    """decord, loaded after torch: their native libraries can clash in the other order."""
    import_module("torch")
    try:
        return import_module("decord")
    except ImportError as error:
        raise InputError(
            "clip.decoder is decord, which is not installed. Run "
            "`pip install '.[decord]'` (x86-64 Linux only), or set clip.decoder to pyav."
        ) from error


def _refusal(what: str) -> UnreadableVideo:
    return UnreadableVideo(
        f"decord cannot be trusted with {what}; set clip.decoder to pyav, the default"
    )


def _survey(source: Source) -> tuple[list[int], av.VideoFrame]:
    """Check every packet and frame. Returns each frame's pts, ascending, and the last frame."""
    video = source.video
    if source.format not in INDEXED or video.codec.canonical_name not in CODECS:
        raise _refusal(f"{video.codec.canonical_name} in {source.container.format.long_name}")
    films = [
        s for s in source.container.streams.video if not s.disposition & Disposition.attached_pic
    ]
    if len(films) > 1:
        raise _refusal("several video streams")
    size, stamps, last = (video.width, video.height), list[int](), None
    for last in _strict_frames(source):
        _check_picture(last, size)
        if last.pts is None or (stamps and last.pts <= stamps[-1]):
            raise _refusal("timestamps that are out of order")
        stamps.append(last.pts)
    if last is None:
        raise _refusal("damaged frames")
    return stamps, last


def _strict_frames(source: Source) -> Iterator[av.VideoFrame]:
    """Every frame is decoded, because one damaged packet can make decord wait for ever."""
    video, key = source.video, None
    video.codec_context.options = {"err_detect": "explode"}
    try:
        for packet in read_packets(source, "video"):
            if packet.is_discard:
                raise _refusal("hidden frames, as a cut without re-encoding leaves")
            if starts_afresh(video, packet):
                key = stamp(packet)
            elif packet.is_keyframe or key is None or stamp(packet) < key:
                raise _refusal("open groups of pictures")
            yield from video.decode(packet)
        yield from video.decode(None)
    except av.FFmpegError as error:
        raise _refusal("damaged frames") from error


def _check_picture(frame: av.VideoFrame, size: tuple[int, int]) -> None:
    if frame.is_corrupt:
        raise _refusal("damaged frames")
    if (frame.width, frame.height) != size:
        raise _refusal("a picture that changes size")
    if frame.key_frame and orientation(frame) != (False, 1, 1):
        raise _refusal("a rotated or mirrored picture")
    if frame.interlaced_frame:
        raise _refusal("an interlaced picture")
    if frame.format.name != "yuv420p" or needs_mapping(frame):
        raise _refusal("this kind of colour")
