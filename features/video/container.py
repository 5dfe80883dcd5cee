"""Open a file with FFmpeg, and refuse what is not a whole video."""

import codecs
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

import av
from av.container import InputContainer

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.video.timeline import MAX_BYTES
from shrike_avqa.features.video.truncation import MP4_FIRST_BOXES, declared_size

MAX_PIXELS = 8192 * 8192

# Only demuxers that read one file: playlists and scripts (hls, dash, concat) name others.
VIDEO_FORMATS = (
    "mov,matroska,avi,flv,live_flv,asf,mpeg,mpegts,ogg,gif,mxf,dv,nut,rm,ivf,wtv,yuv4mpegpipe,"
    "h264,hevc,m4v,mpegvideo"
)
# These two kinds are opened only so that the refusal can say what the file is.
SOUND_FORMATS = "mp3,aac,wav,flac,aiff,ac3,caf,amr"
STILL_FORMATS = ("jpeg_pipe", "png_pipe", "webp_pipe", "bmp_pipe", "tiff_pipe")
STILL_BRANDS = ("avif", "heic", "heix", "mif1")


@contextmanager
def open_container(path: Path, span: tuple[int, int] | None = None) -> Iterator[InputContainer]:
    """Open `path`, or the bytes from `span[0]` to `span[1]` (0 for its end) of a transport stream.

    FFmpeg's errors, in the block too, become `UnreadableVideo`.
    """
    with _open_file(path) as file:
        # FFmpeg gets a descriptor and never the name, in which it would see protocols and patterns.
        os.lseek(file.fileno(), 0, os.SEEK_SET)
        only_this_file = {
            "fd": str(file.fileno()),
            "protocol_whitelist": "fd",
            "format_whitelist": ",".join((VIDEO_FORMATS, SOUND_FORMATS, *STILL_FORMATS)),
        }
        if span:
            start, end = map(str, span)
            only_this_file |= {"protocol_whitelist": "subfile,fd", "start": start, "end": end}
        try:
            container = av.open(
                "subfile:fd:" if span else "fd:",
                format="mpegts" if span else None,
                options={"threads": "1", "max_pixels": str(MAX_PIXELS)},
                container_options=only_this_file,
                metadata_errors="replace",
            )
        except av.FFmpegError as error:
            raise UnreadableVideo(_why_not_a_video(file)) from error
        with container:
            brand = container.metadata.get("major_brand")
            if container.format.name in STILL_FORMATS or brand in STILL_BRANDS:
                raise UnreadableVideo("it is a still picture, not a video")
            try:
                yield container
            except av.FFmpegError as error:
                raise UnreadableVideo(f"the file is damaged (FFmpeg: {error.strerror})") from error


def check_picture_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise UnreadableVideo(
            f"the picture is {width}×{height}, over the limit of {MAX_PIXELS / 1e6:.0f} million "
            "pixels; scale it down"
        )


@contextmanager
def _open_file(path: Path) -> Iterator[BinaryIO]:
    with ExitStack() as stack:
        try:
            status = path.stat()
            if not stat.S_ISREG(status.st_mode):  # opening a pipe would wait for ever
                raise UnreadableVideo("it is not a regular file")
            file = stack.enter_context(path.open("rb", buffering=0))
            _check_size(file, status.st_size)
        except OSError as error:
            raise UnreadableVideo(f"the file cannot be opened ({error.strerror})") from error
        yield file


def _check_size(file: BinaryIO, size: int) -> None:
    if size == 0:
        raise UnreadableVideo("the file is empty")
    if size > MAX_BYTES:
        raise UnreadableVideo(
            f"the file is {size / 1e9:.0f} GB, over the limit of {MAX_BYTES / 1e9:.0f} GB; split it"
        )
    if (declared := declared_size(file)) > size:
        raise UnreadableVideo(
            f"the file is truncated: it has {size:,} of at least {declared:,} bytes; "
            "download or copy it again"
        )


def _why_not_a_video(file: BinaryIO) -> str:
    file.seek(0)
    head = file.read(512).removeprefix(codecs.BOM_UTF8).lstrip().lower()
    if head[4:8] in MP4_FIRST_BOXES:
        return "the file is truncated or damaged: its index (the moov box) cannot be read"
    if head.startswith((b"#extm3u", b"ffconcat", b"[playlist]")) or b"<mpd" in head:
        return "it is a playlist, not a video; download the video that it points to"
    if head.startswith(b"<"):
        return "it is a web page, not a video; download it again"
    if all(byte >= 32 or byte in b"\t\r\n" for byte in head):
        return "it is text, not a video"
    return "it is not a video in a known format, or its header is damaged"
