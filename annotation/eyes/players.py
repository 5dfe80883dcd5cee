"""Look closely at each candidate in a shot, and weigh the evidence for every instrument."""

from collections.abc import Callable, Sequence
from math import log
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_iou

from shrike_avqa.annotation.eyes.boxes import SURE_PERSON, Candidate, find_candidates, grown
from shrike_avqa.annotation.eyes.detector import Boxes
from shrike_avqa.annotation.eyes.namer import Naming

# In logits.
CLEAR = 4.0  # the lead that spares a second look
LIKELY_PLAYER = 1.0  # that someone in a music video has an instrument
DETECTOR_SAYS = 1.0
DOUBT = 1.5
SAME_REGION = 0.4


class Sighting(NamedTuple):
    """Someone who may be a player."""

    centre: float  # as a share of the picture's width
    logits: Tensor  # [instruments], against 0 for no instrument
    sure: bool  # that a person is there
    attended: bool  # False for an instrument with nobody at it


def find_players(
    frames: Sequence[NDArray[np.uint8]], boxes: Boxes, name: Callable[[list[Image.Image]], Naming]
) -> list[Sighting]:
    """From left to right. `boxes` are of the first of two frames of one shot."""
    first, second = map(Image.fromarray, frames)
    candidates = find_candidates(boxes, torch.tensor([0.0, 0.0, *first.size]))
    priors = torch.stack([*map(_prior, candidates)])
    named = name([_crop(first, grown(candidate.region, 0.1)) for candidate in candidates])
    logits = named.instruments + priors

    top = F.pad(logits, (0, 1)).topk(2).values
    if unsure := (top[:, 0] - top[:, 1] < CLEAR).nonzero()[:, 0].tolist():
        # Where no instrument showed, one may stand below or beside the person, as a piano does.
        bare = [bool(top[row, 0] <= 0) and candidates[row].person > SURE_PERSON for row in unsure]
        bodies = [candidates[row].body for row in unsure]
        views = [
            _around(b) if wide else grown(b, 0.2) for b, wide in zip(bodies, bare, strict=True)
        ]
        again = name([ImageOps.mirror(_crop(second, view)) for view in views]).instruments
        again = again + priors[unsure]
        mean = (logits[unsure] + again) / 2
        logits[unsure] = torch.where(torch.tensor(bare)[:, None], mean.maximum(again - 1), mean)
    sightings = [
        Sighting(
            float(c.body[::2].mean()) / first.width,
            logits[row],
            c.person > SURE_PERSON,
            bool(c.person or attended > 0),
        )
        for row, (c, attended) in enumerate(zip(candidates, named.attended, strict=True))
        if not any(_repeats(c, candidates[n], logits[row], logits[n]) for n in range(row))
    ]
    return sorted(sightings, key=lambda sighting: sighting.centre)


def _repeats(one: Candidate, surer: Candidate, logits: Tensor, surers: Tensor) -> bool:
    """Whether both have the very same instrument."""
    is_near = box_iou(one.region[None], surer.region[None]) > SAME_REGION
    return bool(is_near and logits.argmax() == surers.argmax())


def _prior(candidate: Candidate) -> Tensor:
    """What the detector adds to the namer's logits."""
    doubt = DOUBT * log(min(1, candidate.person / SURE_PERSON)) if candidate.person else -DOUBT
    return DETECTOR_SAYS * ((candidate.instruments + 0.02) / 0.1).log() + LIKELY_PLAYER + doubt


def _around(body: Tensor) -> Tensor:
    size = (body[2:] - body[:2]).mean()
    return body + size * torch.tensor([-0.8, -0.1, 0.8, 1.3])


def _crop(frame: Image.Image, region: Tensor) -> Image.Image:
    """No narrower than half its height, nor the reverse, as far as the frame goes."""
    centre, size = region.view(2, 2).mean(dim=0), region[2:] - region[:2]
    half = (torch.maximum(size, size.flip(0) / 2) / 2).clamp(min=2)
    low, high = (centre - half).clamp(min=0), (centre + half).minimum(torch.tensor(frame.size))
    return frame.crop((*low.floor().tolist(), *high.ceil().tolist()))
