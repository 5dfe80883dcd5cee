"""Read frames with decord, for the files that it is known to read rightly.

decord counts frames and knows neither times nor colour tags. So PyAV lists the packets, turns
times into frame numbers, and refuses whatever decord would get wrong without saying so.
"""

from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import groupby
from pathlib import Path
from types import ModuleType

import av
import numpy as np
from av.stream import Disposition

from features.errors import InputError, UnreadableVideo
from features.video.frames import to_ticks
from features.video.hdr import needs_mapping
from features.video.packets import INDEXED, read_packets
from features.video.picture import orientation
from features.video.shortcuts import starts_afresh
from features.video.source import Source, open_source

CODECS = ("h264", "vp8", "vp9")
TOLERANCE = 2  # mean difference in 8-bit levels that two versions of swscale may have


def decord_frames_at(path: Path, times: Sequence[float]) -> Iterator[av.VideoFrame]:
    """As `frames_at`, in RGB. Raises `UnreadableVideo` for a file that needs the default."""
    decord = import_decord()
    with open_source(path) as source:
        stamps, last_key = _survey(source)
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
        theirs = reader[stamps.index(last_key.pts or 0)].asnumpy()
        ours = last_key.to_ndarray(format="rgb24", threads=1)
        if theirs.shape != ours.shape or np.abs(theirs - ours.astype(np.int16)).mean() > TOLERANCE:
            raise _refusal("a picture that it decodes differently")
        for number, repeats in groupby(numbers):
            frame = av.VideoFrame.from_ndarray(reader[number].asnumpy(), "rgb24")
            yield from (frame for _ in repeats)
    except (
        decord.DECORDError,
        decord.DECORDLimitReachedError,
        RuntimeError,
    ) as error:
        raise _refusal("this file") from error


def import_decord() -> ModuleType:
    # The libraries that decord bundles crash a torch that is loaded after them.
    import_module("torch")
    try:
        return import_module("decord")
    except ImportError as error:
        raise InputError(
            "clip.decoder is decord, which is not installed. Run "
            "`pip install 'shrike-avqa[decord]'` (x86-64 Linux only), or set clip.decoder to pyav."
        ) from error


def _refusal(what: str) -> UnreadableVideo:
    return UnreadableVideo(
        f"decord cannot be trusted with {what}; set clip.decoder to pyav, the default"
    )


def _survey(source: Source) -> tuple[list[int], av.VideoFrame]:
    """Check packets and key frames. Returns every pts, ascending, and the last key frame."""
    video, codec = source.video, source.video.codec_context
    if source.format not in INDEXED or video.codec.canonical_name not in CODECS:
        raise _refusal(f"{video.codec.canonical_name} in {source.container.format.long_name}")
    films = [
        s for s in source.container.streams.video if not s.disposition & Disposition.attached_pic
    ]
    if len(films) > 1:
        raise _refusal("several video streams")
    size, stamps, key = (video.width, video.height), [], None
    for packet in read_packets(source, video):
        if packet.is_discard or packet.pts is None:
            raise _refusal("hidden frames, as a cut without re-encoding leaves")
        if packet.is_keyframe:
            if not starts_afresh(video, packet):
                raise _refusal("open groups of pictures")
            for key in [*codec.decode(packet), *codec.decode(None)]:
                _check_picture(key, size)
            codec.flush_buffers()
        if key is None or packet.pts < (key.pts or 0):
            raise _refusal("pictures that come before their key frame")
        stamps.append(packet.pts)
    if key is None or len(set(stamps)) < len(stamps):
        raise _refusal("repeated timestamps")
    return sorted(stamps), key


def _check_picture(frame: av.VideoFrame, size: tuple[int, int]) -> None:
    if (frame.width, frame.height) != size:
        raise _refusal("a picture that changes size")
    if orientation(frame) != (False, 1, 1):
        raise _refusal("a rotated or mirrored picture")
    if frame.interlaced_frame:
        raise _refusal("an interlaced picture")
    if frame.format.name != "yuv420p" or needs_mapping(frame):
        raise _refusal("this kind of colour")
