"""Group a video's frames by what the camera shows, so that each view is looked at once."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import pdist, squareform

THUMBNAIL = (16, 9)
# Two frames are of different shots if their layouts differ and most of the picture has changed.
UNLIKE, CHANGED = 0.3, 12  # one less their correlation, and the median difference of their bytes
BLACK = 16  # Bars and a dark stage are the same in every shot.
MOST_SHOTS = 6  # A video with more has its most similar ones joined.
FLAT = 2.0  # the spread of a blank frame's bytes


class Shot(NamedTuple):
    """Frames that look alike, even if the video cuts away between them."""

    steps: list[int]
    typical: int
    other: int  # as unlike the typical frame as half of them are, for a second look


def find_shots(frames: list[NDArray[np.uint8]]) -> list[Shot]:
    """The longest first. A blank frame is in none."""
    thumbnails = [Image.fromarray(f).resize(THUMBNAIL, Image.Resampling.BOX) for f in frames]
    small = np.array(thumbnails, np.float32).reshape(len(frames), -1, 3)
    steps = np.flatnonzero(small.std(axis=1).max(axis=1) > FLAT)
    if len(steps) < 2:
        return [Shot([step], step, step) for step in steps.tolist()]
    apart = _distances(small[steps])
    tree = linkage(squareform(apart, checks=False), "average")
    labels = fcluster(tree, 1, "distance")
    if labels.max() > MOST_SHOTS:
        labels = fcluster(tree, MOST_SHOTS, "maxclust")
    shots = []
    for label in np.unique(labels):
        members = np.flatnonzero(labels == label)
        typical = members[apart[np.ix_(members, members)].sum(axis=1).argmin()]
        other = members[apart[typical, members].argsort(kind="stable")[len(members) // 2]]
        shots.append(Shot(steps[members].tolist(), int(steps[typical]), int(steps[other])))
    return sorted(shots, key=lambda shot: (-len(shot.steps), shot.steps[0]))


def _distances(small: NDArray[np.float32]) -> NDArray[np.float64]:
    """Between thumbnails `[N, pixels, 3]`; above 1 for those of different shots."""
    lit = small.max(axis=(0, 2)) > BLACK
    small = small[:, lit] if lit.sum() > 1 else small
    layouts = (small - small.mean(axis=1, keepdims=True)).reshape(len(small), -1)
    unlike = squareform(pdist(layouts, "correlation").clip(min=0))
    changed = np.stack([np.median(np.abs(small - one).mean(axis=2), axis=1) for one in small])
    return np.asarray(np.fmin(unlike / UNLIKE, changed / CHANGED))
