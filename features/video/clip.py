"""Make the stored clip of a video file."""

from pathlib import Path

import av
import numpy as np

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.settings import Sampling
from shrike_avqa.features.video.decord_frames import decord_frames_at
from shrike_avqa.features.video.frames import frames_at
from shrike_avqa.features.video.picture import display_pictures
from shrike_avqa.features.video.probe import probe
from shrike_avqa.features.video.sound import sound_at
from shrike_avqa.features.video.stored import PICTURE_AREA, write_clip
from shrike_avqa.features.video.timeline import SAMPLE_RATE, ClipInfo, segment_steps, step_seconds

VERSION = 1  # raise it when the same file and settings would give another clip


def make_clip(path: Path, sampling: Sampling) -> tuple[ClipInfo, bytes]:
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
    sound = sound_at(path, starts, SAMPLE_RATE)
    info = ClipInfo(
        source_seconds=video.seconds,
        seconds=tuple(seconds),
        segments=tuple(segment_steps(len(seconds), sampling.segments)),
        has_sound=sound is not None,
    )
    if sound is None:
        sound = np.zeros((len(seconds), SAMPLE_RATE), np.float32)
    try:
        return info, write_clip(display_pictures(frames, video.pixel_aspect, PICTURE_AREA), sound)
    except av.FFmpegError as error:
        raise UnreadableVideo(
            f"the picture cannot be converted (FFmpeg: {error.strerror})"
        ) from error
