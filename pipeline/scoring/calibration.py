"""Whether answers are right as often as their confidence says."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

BINS = 10


class Bin(NamedTuple):
    """The answers whose confidence lies in one tenth. Shares are in percent."""

    confidence: float
    accuracy: float
    answers: int


def reliability(answers: Iterable[tuple[float, bool]]) -> list[Bin]:
    """From each answer's confidence, and whether it was right. Empty bins are left out."""
    bins = defaultdict(list)
    for confidence, right in answers:
        bins[min(int(confidence * BINS), BINS - 1)].append((confidence, right))
    means = (
        [round(100 * fmean(part), 2) for part in zip(*bins[n], strict=True)] for n in sorted(bins)
    )
    return [Bin(c, a, len(bins[n])) for n, (c, a) in zip(sorted(bins), means, strict=True)]


def calibration_error(bins: Sequence[Bin]) -> float:
    """The expected gap between confidence and accuracy, in points (Naeini et al., 2015)."""
    gaps = sum(one.answers * abs(one.confidence - one.accuracy) for one in bins)
    return round(gaps / max(1, sum(one.answers for one in bins)), 2)
