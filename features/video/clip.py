"""Make the stored clip of a video file."""

from pathlib import Path
from typing import NamedTuple

import av
import numpy as np

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.settings import Sampling
from shrike_avqa.features.video.aperture import read_aperture
from shrike_avqa.features.video.decord_frames import decord_frames_at
from shrike_avqa.features.video.frames import frames_at
from shrike_avqa.features.video.hearing import may_be_lost, sound_at
from shrike_avqa.features.video.picture import display_pictures
from shrike_avqa.features.video.probe import probe
from shrike_avqa.features.video.source import open_source
from shrike_avqa.features.video.stored import PICTURE_AREA, read_sound, write_clip
from shrike_avqa.features.video.timeline import SAMPLE_RATE, ClipInfo, segment_steps, step_seconds

# Raise it when any file would give another clip, and raise `since` for those files.
VERSION = 2


class MadeClip(NamedTuple):
    info: ClipInfo
    clip_bytes: bytes
    since: int  # the oldest `VERSION` that gives these very bytes for this file


def make_clip(path: Path, sampling: Sampling) -> MadeClip:
    """Decode a video once, on one thread, into the bytes of its stored clip.

    The step for second t holds the frame on screen at t + 0.5 and the sound of [t, t + 1). The
    bytes depend on the file's content alone. Raises `UnreadableVideo` for any bad file, and
    `InputError` if the chosen decoder is not installed.
    """
    video = probe(path)
    seconds = step_seconds(video.seconds, sampling.steps)
    starts = [video.start + second for second in seconds]
    read = decord_frames_at if sampling.decoder == "decord" else frames_at
    frames = read(path, [start + 0.5 for start in starts])
    sound, recovered = sound_at(path, starts, SAMPLE_RATE)
    info = ClipInfo(
        source_seconds=video.seconds,
        seconds=tuple(seconds),
        segments=tuple(segment_steps(len(seconds), sampling.segments)),
        has_sound=sound is not None,
    )
    if sound is None:
        sound = np.zeros((len(seconds), SAMPLE_RATE), np.float32)
    try:
        pictures = display_pictures(frames, video.pixel_aspect, PICTURE_AREA, video.aperture)
        data = write_clip(pictures, sound)
    except av.FFmpegError as error:
        raise UnreadableVideo(
            f"the picture cannot be converted (FFmpeg: {error.strerror})"
        ) from error
    return MadeClip(info, data, 2 if recovered or video.aperture or video.is_irregular else 1)


def may_be_misread(path: Path, clip: bytes) -> bool:
    """Whether version 2 might not give the `clip` that version 1 made of `path`.

    No picture is decoded. The source's sound is, but only where the clip is faint and there are
    other channels or tracks: nothing else tells a quiet recording from a cancelled one.
    """
    try:
        with open_source(path) as source:
            if source.is_irregular or read_aperture(source):
                return True
            if not source.tracks or not may_be_lost(source, sound := read_sound(clip)):
                return False
        video = probe(path)
        starts = [video.start + second for second in step_seconds(video.seconds, len(sound))]
        return sound_at(path, starts, SAMPLE_RATE).recovered
    except UnreadableVideo:
        return True
