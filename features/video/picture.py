"""Turn decoded frames into what a player shows: cropped, upright, in true shape and colour."""

import math
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import cast

import av
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter
from numpy.typing import NDArray

from shrike_avqa.features.video.aperture import Aperture
from shrike_avqa.features.video.hdr import needs_mapping, to_bt709

# From a frame's `colorspace` tag to swscale's matrix. Any other tag means BT.601, as in FFmpeg.
MATRICES = {1: Colorspace.ITU709, 7: Colorspace.SMPTE240M, 9: Colorspace.BT2020}
BT709_TAG, BT601_TAG = 1, 6


def display_pictures(
    frames: Iterable[av.VideoFrame],
    pixel_aspect: Fraction,
    area: int,
    aperture: Aperture | None = None,
) -> Iterator[av.VideoFrame]:
    """Each frame as limited-range yuv420p of about `area` pixels at most, never enlarged.

    The first frame decides size, orientation and colour matrix for all.
    """
    display = None
    for frame in frames:
        display = display or Display(frame, pixel_aspect, area, aperture)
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

    def __init__(
        self, first: av.VideoFrame, pixel_aspect: Fraction, area: int, aperture: Aperture | None
    ) -> None:
        self._aperture = aperture
        size = (first.width, first.height)
        size = aperture.within(*size)[2:] if aperture else size
        width, height = float(size[0] * pixel_aspect), size[1]
        scale = min(1.0, math.sqrt(area / (width * height)))
        self._width, self._height = (max(2, 2 * round(x * scale / 2)) for x in (width, height))
        self._orientation = orientation(first)
        # Keeping the source's matrix saves a pass through RGB.
        self._tag = BT709_TAG if first.colorspace == BT709_TAG else BT601_TAG
        self._mapper, self._scaler = VideoReformatter(), VideoReformatter()

    def show(self, frame: av.VideoFrame) -> av.VideoFrame:
        matrix = MATRICES.get(frame.colorspace, Colorspace.ITU601)
        if self._aperture:
            left, top, width, height = self._aperture.within(frame.width, frame.height)
            frame = _filtered(frame, "crop", f"{width}:{height}:{left}:{top}:exact=1")
        if frame.interlaced_frame and frame.height > 1:
            # Every other row. swscale scales the two fields apart, which would keep motion combed.
            frame = _filtered(frame, "field", "top")
        if needs_mapping(frame):
            deep = self._mapper.reformat(
                frame, self._width, self._height, "rgb48le", matrix, threads=1
            )
            levels = cast("NDArray[np.uint16]", deep.to_ndarray())
            rgb = to_bt709(levels, frame.color_trc, frame.color_primaries)
            frame = av.VideoFrame.from_ndarray(rgb, "rgb24")
        picture = self._scaler.reformat(
            frame,
            self._width,
            self._height,
            "yuv420p",
            src_colorspace=matrix,
            dst_colorspace=MATRICES.get(self._tag, Colorspace.ITU601),
            dst_color_range=ColorRange.MPEG,
            interpolation=Interpolation.BICUBIC,
            threads=1,
        )
        return self._upright(picture)

    def _upright(self, picture: av.VideoFrame) -> av.VideoFrame:
        """A new frame in any case, so that none of the source's side data reaches an encoder."""
        transposed, rows, columns = self._orientation
        size = (self._height, self._width) if transposed else (self._width, self._height)
        upright = av.VideoFrame(*size, "yuv420p")
        upright.colorspace, upright.color_range = self._tag, ColorRange.MPEG
        for old, new in zip(picture.planes, upright.planes, strict=True):
            pixels = _pixels(old).T if transposed else _pixels(old)
            _pixels(new)[:] = pixels[::rows, ::columns]
        return upright


def _filtered(frame: av.VideoFrame, name: str, arguments: str) -> av.VideoFrame:
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add_buffer(None, frame.width, frame.height, frame.format, time_base=Fraction(1))
    graph.link_nodes(source, graph.add(name, arguments), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()


def _pixels(plane: VideoPlane) -> NDArray[np.uint8]:
    """A view of the plane, without the padding of its rows."""
    return np.frombuffer(cast(bytes, plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]
