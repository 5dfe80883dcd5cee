"""Cut one-second, full-motion segments out of a source video.

The frames and sound come from the readers that make the clip, and ffmpeg encodes them. Its own
`-ss` keeps another clock in MPEG-TS, finds nothing where a stream has ended or paused, and leaves
HDR unconverted, so its cuts would not always show what the annotator saw.
"""

import shutil
import tempfile
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import av
import ffmpeg
import numpy as np
from numpy.typing import NDArray

from shrike_avqa.errors import InputError
from shrike_avqa.features.video.frames import frames_at
from shrike_avqa.features.video.hearing import sound_at
from shrike_avqa.features.video.picture import BT709_TAG, display_pictures
from shrike_avqa.features.video.probe import probe
from shrike_avqa.features.video.timeline import step_seconds

FRAME_RATE = 30  # even, so that the middle frame is the step's own
SOUND_RATE = 48000
PICTURE_AREA = 1920 * 1080
SURVEY = 60  # seconds heard besides those wanted, so that track and mix are chosen as for the clip


def cut_segments(source: Path, seconds: Sequence[int], targets: Sequence[Path]) -> None:
    """Write second `seconds[i]` of `source` to `targets[i]`, as H.264 and mono AAC in MP4.

    Seconds count as in `ClipInfo.seconds`. A source without sound gives files without sound.
    Raises `UnreadableVideo` for a bad source, and `InputError` where ffmpeg is missing or fails.
    """
    if shutil.which("ffmpeg") is None:
        raise InputError(
            "Cutting segments needs the ffmpeg program, which is not on the PATH. Install it with "
            "`apt install ffmpeg`, `brew install ffmpeg` or `conda install -c conda-forge ffmpeg`."
        )
    pairs = list(zip(seconds, targets, strict=True))
    wanted = sorted(set(seconds))
    if not wanted:
        return
    video = probe(source)
    if wanted[0] < 0 or wanted[-1] >= video.seconds:
        raise InputError(f"{source} has seconds 0 to {video.seconds - 1}, but {wanted} are wanted.")
    starts = [video.start + second for second in wanted]
    heard = sorted({*wanted, *step_seconds(video.seconds, SURVEY)})
    sound = sound_at(source, [video.start + second for second in heard], SOUND_RATE).samples
    times = [start + frame / FRAME_RATE for start in starts for frame in range(FRAME_RATE)]
    frames = frames_at(source, times)
    pictures = display_pictures(frames, video.pixel_aspect, PICTURE_AREA, video.aperture)
    with tempfile.TemporaryDirectory() as folder:
        for second in wanted:
            samples = None if sound is None else sound[heard.index(second)]
            segment = _encode(islice(pictures, FRAME_RATE), samples, Path(folder))
            for target in (target for its_second, target in pairs if its_second == second):
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(segment, target)


def _encode(
    pictures: Iterator[av.VideoFrame], sound: NDArray[np.float32] | None, folder: Path
) -> Path:
    """Encode yuv420p pictures, and sound [SOUND_RATE], into a file in `folder`."""
    first = next(pictures)
    planes = b"".join(picture.to_ndarray().tobytes() for picture in chain([first], pictures))
    size = f"{first.width}x{first.height}"
    # Both sides get the tag: ffmpeg 7 would convert an untagged input to the output's matrix.
    matrix = "bt709" if first.colorspace == BT709_TAG else "smpte170m"
    inputs = [
        ffmpeg.input(
            "pipe:",
            f="rawvideo",
            pix_fmt="yuv420p",
            s=size,
            framerate=FRAME_RATE,
            colorspace=matrix,
        )
    ]
    if sound is not None:
        sound.astype("<f4").tofile(folder / "sound")
        inputs.append(ffmpeg.input(f"file:{folder / 'sound'}", f="f32le", ar=SOUND_RATE, ac=1))
    segment = folder / "segment.mp4"
    command = ffmpeg.output(
        *inputs,
        f"file:{segment}",
        vcodec="libx264",
        preset="veryfast",
        crf=18,
        colorspace=matrix,
        acodec="aac",
        movflags="+faststart",
        loglevel="error",
    )
    try:
        command.run(input=planes, capture_stderr=True, overwrite_output=True)
    except ffmpeg.Error as error:
        cause = error.stderr.decode(errors="replace").strip()
        raise InputError(f"ffmpeg failed ({cause}). It must be a build with libx264.") from error
    return segment
