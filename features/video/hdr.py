"""Bring HDR and wide-gamut pictures down to BT.709, which the vision models were trained on.

swscale can do this too, but first spends seconds on a table, and again whenever the metadata of
a frame changes.
"""

from functools import cache

import av
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorTrc
from numpy.typing import NDArray

WHITE_NITS = 203  # HDR's reference white (BT.2408), which becomes about SDR's white
GAMMA = 2.4  # of an SDR display (BT.1886)
KNEE = 0.75  # light above this share of white is compressed, so that highlights keep their detail
BT2020_TO_BT709 = np.array(  # on linear light (BT.2087)
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)
HDR = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)


def needs_mapping(frame: av.VideoFrame) -> bool:
    return frame.color_trc in HDR or frame.color_primaries == ColorPrimaries.BT2020


def to_bt709(rgb: NDArray[np.uint16], transfer: int, primaries: int) -> NDArray[np.uint8]:
    """Map [H, W, 3] of 16-bit RGB, as a frame with these tags holds it, to ordinary 8-bit RGB."""
    light = _light(transfer).take(rgb)
    if primaries != ColorPrimaries.BT709:
        # einsum, because a matrix product would start BLAS's threads.
        light = np.einsum("hwc,kc->hwk", light, BT2020_TO_BT709)
    if transfer in HDR:
        over = np.maximum(light - KNEE, 0)
        light -= over * over / (over + (1 - KNEE))
    levels: NDArray[np.float32] = light.clip(0, 1) ** (1 / GAMMA) * 255
    return np.rint(levels).astype(np.uint8)


@cache
def _light(transfer: int) -> NDArray[np.float32]:
    """The light shown for each 16-bit level, as a share of white. The constants are BT.2100's."""
    level = np.linspace(0, 1, 1 << 16)
    if transfer == ColorTrc.SMPTE2084:
        power = level ** (1 / 78.84375)
        ratio = np.maximum(power - 0.8359375, 0) / (18.8515625 - 18.6875 * power)
        light = ratio ** (1 / 0.1593017578125) * 10000 / WHITE_NITS
    elif transfer == ColorTrc.ARIB_STD_B67:
        upper = (np.exp((level - 0.55991073) / 0.17883277) + 0.28466892) / 12
        # A 1000-nit display, with its gamma applied to each channel as FFmpeg's zscale does.
        light = np.where(level <= 0.5, level**2 / 3, upper) ** 1.2 * 1000 / WHITE_NITS
    else:
        light = level**GAMMA
    return np.asarray(light, np.float32)
