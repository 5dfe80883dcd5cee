"""How loud a second of sound is."""

import numpy as np
from numpy.typing import NDArray

SILENCE_DB = -80.0
AUDIBLE_DB = -55.0  # below it, nobody is playing


def loudness(sound: NDArray[np.floating]) -> NDArray[np.float32]:
    """The RMS level along the last axis, in decibels of full scale, from `SILENCE_DB` up."""
    power = np.maximum(np.square(sound).mean(axis=-1), 10 ** (SILENCE_DB / 10))
    return np.asarray(10 * np.log10(power), dtype=np.float32)
