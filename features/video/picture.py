"""Turn decoded frames into what a player shows: upright, with square pixels, in ordinary colour."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import Any

import av
import numpy as np
from av.video.reformatter import (
    ColorPrimaries,
    ColorRange,
    Colorspace,
    ColorTrc,
    Interpolation,
    VideoReformatter,
)
from numpy.typing import NDArray

HDR = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)
BT709_MATRIX, BT601_MATRIX = 1, 6  # a frame's `colorspace` is not numbered as `Colorspace` is


def display_pictures(
    frames: Iterable[av.VideoFrame], pixel_aspect: Fraction, area: int
) -> Iterator[av.VideoFrame]:
    """Each frame as limited-range yuv420p of about `area` pixels at most, never enlarged.

    The first frame decides size, orientation and colour matrix for all.
    """
    display = None
    for frame in frames:
        display = display or Display(frame, pixel_aspect, area)
        yield display.show(frame)


def orientation(frame: av.VideoFrame) -> tuple[bool, int, int]:
    """The display matrix to the nearest quarter turn.

    Returns whether to transpose, and then the direction (1 or -1) of rows and of columns.
    """
    data = frame.side_data.get("DISPLAYMATRIX")
    if data is None:
        return False, 1, 1
    a, b, _, c, d = np.frombuffer(bytes(data), np.int32)[:5].tolist()
    transposed = abs(b) > abs(a)
    rows, columns = (b, c) if transposed else (d, a)
    return transposed, -1 if rows < 0 else 1, -1 if columns < 0 else 1


class Display:
    """The conversions of one video, kept because setting one up costs more than running it."""

    def __init__(self, first: av.VideoFrame, pixel_aspect: Fraction, area: int) -> None:
        width, height = float(first.width * pixel_aspect), first.height
        scale = min(1.0, math.sqrt(area / (width * height)))
        self._width, self._height = (max(2, 2 * round(x * scale / 2)) for x in (width, height))
        self._orientation = orientation(first)
        # Keeping the source's matrix saves a pass through RGB. Untagged means BT.601, as in FFmpeg.
        hd = first.colorspace == BT709_MATRIX or _is_wide(first)
        self._matrix = Colorspace.ITU709 if hd else Colorspace.ITU601
        self._scaler, self._tone_mapper = VideoReformatter(), VideoReformatter()

    def show(self, frame: av.VideoFrame) -> av.VideoFrame:
        target: dict[str, Any] = {
            "format": "yuv420p",
            "dst_colorspace": self._matrix,
            "dst_color_range": ColorRange.MPEG,
            "threads": 1,
        }
        size: dict[str, Any] = {
            "width": self._width,
            "height": self._height,
            "interpolation": Interpolation.BILINEAR,
        }
        if _is_wide(frame):
            small = self._scaler.reformat(frame, **size, threads=1)
            picture = self._tone_mapper.reformat(
                small,
                **target,
                dst_color_trc=ColorTrc.BT709,
                dst_color_primaries=ColorPrimaries.BT709,
            )
        else:
            picture = self._scaler.reformat(frame, **size, **target)
        return self._upright(picture)

    def _upright(self, picture: av.VideoFrame) -> av.VideoFrame:
        """A new frame in any case, so that none of the source's side data reaches an encoder."""
        transposed, rows, columns = self._orientation
        size = (self._height, self._width) if transposed else (self._width, self._height)
        upright = av.VideoFrame(*size, "yuv420p")
        upright.colorspace = BT709_MATRIX if self._matrix == Colorspace.ITU709 else BT601_MATRIX
        upright.color_range = ColorRange.MPEG
        for old, new in zip(picture.planes, upright.planes, strict=True):
            pixels = _pixels(old).T if transposed else _pixels(old)
            _pixels(new)[:] = pixels[::rows, ::columns]
        return upright


def _is_wide(frame: av.VideoFrame) -> bool:
    return frame.color_trc in HDR


def _pixels(plane: av.video.plane.VideoPlane) -> NDArray[np.uint8]:
    rows = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)
    return rows[:, : plane.width]
