"""Tell an interrupted download from a whole file, by the bytes that its container declares.

FFmpeg reads a file that is cut short without an error. A declared duration proves nothing, since
recorders and editors write wrong ones, but a declared size is exact.
"""

import math
import struct
from typing import BinaryIO

EBML = bytes.fromhex("1a45dfa3")
ASF_HEADER = bytes.fromhex("3026b2758e66cf11a6d900aa0062ce6c")
ASF_PROPERTIES = bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365")
OGG_PAGE = b"OggS\0"
MP4_FIRST_BOXES = {b"ftyp", b"styp", b"moov", b"mdat", b"wide", b"free", b"skip"}


def declared_size(file: BinaryIO) -> int:
    """The least size in bytes that the file says it has; 0 if it does not say."""
    head = _read(file, 0, 4096)
    if head[4:8] in MP4_FIRST_BOXES:
        return _mp4(file)
    if head.startswith(EBML):
        return _matroska(head)
    if head.startswith(b"RIFF") and head[8:12] == b"AVI ":
        return _avi(file)
    if head.startswith(ASF_HEADER) and (at := head.find(ASF_PROPERTIES)) > 0:
        live = int.from_bytes(head[at + 88 : at + 89]) & 1
        return 0 if live else int.from_bytes(head[at + 40 : at + 48], "little")
    if head.startswith(b"FLV"):
        return _flv(head)
    if head.startswith(OGG_PAGE):
        return _ogg(file)
    return 0


def _read(file: BinaryIO, position: int, count: int) -> bytes:
    file.seek(position)
    return file.read(count)


def _mp4(file: BinaryIO) -> int:
    size, end = file.seek(0, 2), 0
    while end + 8 <= size:
        box = _read(file, end, 16)
        length = int.from_bytes(box[:4])
        if length == 1:
            length = int.from_bytes(box[8:])
        # Phones append trailers that are not boxes, so only the boxes that matter may overrun.
        if length < 8 or (end + length > size and box[4:8] not in (b"mdat", b"moov", b"moof")):
            break
        end += length
    return end


def _matroska(head: bytes) -> int:
    """The end of the second element, the Segment. Live recorders leave its size unknown."""
    end = 0
    for _ in ("EBML header", "Segment"):
        at = end + 4
        if at >= len(head) or not head[at]:
            return 0
        width = 9 - head[at].bit_length()
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(head[at : at + width]) & unknown
        if length == unknown:
            return 0
        end = at + width + length
    return end


def _avi(file: BinaryIO) -> int:
    """The end of the last RIFF chunk: a file over 1 GB has several."""
    end = 0
    while (chunk := _read(file, end + end % 2, 8)).startswith(b"RIFF"):
        length = int.from_bytes(chunk[4:], "little")
        if length == 0xFFFFFFFF:  # written to a pipe
            break
        end += end % 2 + 8 + length
    return end


def _ogg(file: BinaryIO) -> int:
    """The end of the last page. A page is under 64 KiB, and its header lists its parts' sizes."""
    start = max(0, file.seek(0, 2) - (1 << 16))
    before, found, page = _read(file, start, 1 << 16).rpartition(OGG_PAGE)
    if not found:
        return 0
    parts = int.from_bytes(page[21:22])
    return start + len(before) + 27 + parts + sum(page[22 : 22 + parts])


def _flv(head: bytes) -> int:
    _, found, rest = head.partition(b"\x00\x08filesize\x00")
    size: float = struct.unpack_from(">d", rest)[0] if found and len(rest) >= 8 else 0
    return int(size) if math.isfinite(size) else 0
