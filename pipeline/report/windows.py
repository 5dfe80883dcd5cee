"""The experts' Gaussian windows as lines over a video's length (the paper's Figure 4)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import PchipInterpolator

WIDTH, HEIGHT = 1000, 100  # of the drawing, which the page stretches
HEADROOM = 1.08
POINTS = 120  # a line has at least these, and one on every step

Windows = Sequence[Sequence[float]]  # r·g of each expert at each step


class Lane(NamedTuple):
    """One stream's windows, as the `points` of SVG polylines on one scale."""

    experts: list[str]
    total: str
    rival: str | None  # a second model's total


def draw_lane(windows: Windows, rival: Windows | None) -> Lane:
    """Step `t` of T lies at `(t + 0.5) / T` of the width, so the two models' T may differ."""
    experts = np.array(windows)
    totals = [np.sum(model, axis=0) for model in (windows, rival) if model]
    top = HEADROOM * max(total.max() for total in totals)
    total, *other = (_line(total / top) for total in totals)
    return Lane([_line(expert / top) for expert in experts], total, other[0] if other else None)


def _line(heights: NDArray[np.float64]) -> str:
    """Through every step's value. Monotone pieces invent no peak between two steps."""
    steps = len(heights)
    level_ends = np.pad(heights, 1, mode="edge")
    curve = PchipInterpolator((np.arange(-1, steps + 1) + 0.5) / steps, level_ends)
    places = np.linspace(0, 1, 2 * steps * -(-POINTS // (2 * steps)) + 1)
    points = zip(WIDTH * places, HEIGHT * (1 - curve(places)), strict=True)
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
