"""Find the part of a picture that is meant to be seen: MOV's clean aperture, Matroska's crop.

FFmpeg leaves both to the player, and PyAV does not pass them on.
"""

import struct
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import BinaryIO, NamedTuple

from shrike_avqa.features.video.source import Source

Span = tuple[int, int]  # the first byte of a box's or an element's content, and its end

NOTHING = (0, 0)
VISUAL_ENTRY = 78  # bytes of a MOV sample description before its own boxes
SEGMENT, TRACKS, TRACK_ENTRY, VIDEO = 0x18538067, 0x1654AE6B, 0xAE, 0xE0
PIXEL_SIZE, PIXEL_CROP = (0xB0, 0xBA), (0x54CC, 0x54BB, 0x54DD, 0x54AA)  # left, top, right, bottom


class Aperture(NamedTuple):
    """A rectangle within a stored picture of `full` width and height, before any rotation."""

    full: tuple[int, int]
    left: int
    top: int
    width: int
    height: int
    pixel_aspect: Fraction | None = None  # where FFmpeg's own is wrong for the rectangle

    def within(self, width: int, height: int) -> tuple[int, int, int, int]:
        """Left, top, width and height in a frame that may have another size than `full`."""
        x, y = width / self.full[0], height / self.full[1]
        size = max(1, round(self.width * x)), max(1, round(self.height * y))
        return round(self.left * x), round(self.top * y), *size


def read_aperture(source: Source) -> Aperture | None:
    """None if the whole picture is shown, as it is when the header's rectangle makes no sense."""
    read = {"mov": _clean_aperture, "matroska": _pixel_crop}.get(source.format)
    if read is None:
        return None
    found = None
    with source.path.open("rb") as file, suppress(LookupError, struct.error, ZeroDivisionError):
        found = read(file, (0, file.seek(0, 2)), source)
    if found is None:
        return None
    full, left, top, width, height, _ = found
    fits = 0 <= left < left + width <= full[0] and 0 <= top < top + height <= full[1]
    # Some headers repeat the crop that the decoder has already made, as from 1088 rows to 1080.
    crops = (width, height) not in (full, (source.video.width, source.video.height))
    return found if fits and crops else None


def _clean_aperture(file: BinaryIO, whole: Span, source: Source) -> Aperture | None:
    for track in _boxes(file, whole, b"moov", b"trak"):
        header = _read(file, next(_boxes(file, track, b"tkhd"), NOTHING))
        if struct.unpack_from(">I", header, 20 if header[0] else 12)[0] != source.video.id:
            continue
        start = next(_boxes(file, track, b"mdia", b"minf", b"stbl", b"stsd"), NOTHING)[0] + 8
        size, *full = struct.unpack(">I28xHH", _read(file, (start, start + 36)))
        entry = (start + 8 + VISUAL_ENTRY, start + size)
        for box in _boxes(file, entry, b"clap"):
            numbers = struct.unpack_from(">IIIIiIiI", _read(file, box))
            width, height, x, y = map(Fraction, numbers[::2], numbers[1::2])
            # The offsets are those of the centre.
            left, top = x + (full[0] - round(width)) / 2, y + (full[1] - round(height)) / 2
            # Lacking `pasp`, FFmpeg would stretch the whole picture to the size that is shown.
            shown = [side >> 16 for side in struct.unpack(">II", header[-8:])]
            guessed = all(shown) and shown != full and not any(_boxes(file, entry, b"pasp"))
            aspect = Fraction(*shown) * height / width if guessed else None
            size = round(width), round(height)
            return Aperture((full[0], full[1]), int(left), int(top), *size, aspect)
    return None


def _pixel_crop(file: BinaryIO, whole: Span, source: Source) -> Aperture | None:
    # Only the first list of tracks, so as not to walk through every cluster after it.
    tracks = next(_elements(file, whole, SEGMENT, TRACKS), NOTHING)
    pictures = [*_elements(file, tracks, TRACK_ENTRY, VIDEO)]
    video = pictures[source.container.streams.video.index(source.video)]
    width, height, left, top, right, bottom = (
        int.from_bytes(_read(file, next(_elements(file, video, name), NOTHING)))
        for name in (*PIXEL_SIZE, *PIXEL_CROP)
    )
    return Aperture((width, height), left, top, width - left - right, height - top - bottom)


def _boxes(file: BinaryIO, span: Span, name: bytes, *inner: bytes) -> Iterator[Span]:
    """The MOV boxes at a path of names."""
    at, end = span
    while at + 8 <= end:
        head = _read(file, (at, at + 16))
        size, skip = int.from_bytes(head[:4]) or end - at, 8
        if size == 1:
            size, skip = int.from_bytes(head[8:]), 16
        if size < skip:
            return
        if head[4:8] == name:
            content = (at + skip, min(at + size, end))
            yield from _boxes(file, content, *inner) if inner else [content]
        at += size


def _elements(file: BinaryIO, span: Span, name: int, *inner: int) -> Iterator[Span]:
    """The Matroska elements at a path of names. A first byte's zeros give a number's width."""
    at, end = span
    while at < end:
        head = _read(file, (at, at + 12))
        name_end = 9 - head[0].bit_length()
        width = 9 - head[name_end].bit_length()
        unknown = (1 << 7 * width) - 1
        size = int.from_bytes(head[name_end : name_end + width]) & unknown
        start = at + name_end + width
        at = end if size == unknown else min(start + size, end)
        if int.from_bytes(head[:name_end]) == name:
            yield from _elements(file, (start, at), *inner) if inner else [(start, at)]


def _read(file: BinaryIO, span: Span) -> bytes:
    """The start of a span: what is wanted is short, whatever a damaged header says."""
    file.seek(span[0])
    return file.read(max(0, min(span[1] - span[0], 128)))
