"""An annotator with no language model: CLIP for what and where, and loudness for play or hold.

It cannot tell which of two instruments is the one that sounds, nor count two of one kind, and it
has no evidence for `louder`, so it writes none.
"""

from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from shrike_avqa.annotation.backends.interface import Failure, Moment, Reply, Resources
from shrike_avqa.annotation.vocabulary import NOTHING, PERSON, PLACES, SCENE, Vocabulary
from shrike_avqa.device import choose_device, choose_dtype
from shrike_avqa.errors import InputError
from shrike_avqa.features.encoders.checkpoint import load_clip
from shrike_avqa.features.encoders.text import TextEncoder
from shrike_avqa.features.encoders.vision import VisionEncoder, fit_frames
from shrike_avqa.features.loudness import loudness

CAPTIONS = (
    "a photo of a person playing the {}.",
    "a photo of a {}, a musical instrument.",
    "a {}.",
    "a musician performing on the {}.",
)
NO_INSTRUMENT = (
    "an empty room.", "a plain wall.", "a blank background.", "a black screen.",
    "a title card with text.", "a photo of a person.", "an audience.", "a landscape.",
    "a photo of an animal.", "a street.", "furniture.",
)  # fmt: skip
# Shares of the frame's width. The sides are halves, since narrower strips cut instruments apart.
PARTS = {"left": (0.0, 0.5), "right": (0.5, 1.0), "middle": (0.3, 0.7)}

SAME_SHOT = 0.9  # cosine between frames
SURE = 0.4  # the probability at which a view names an instrument
CLEARLY = 4  # times as likely
AUDIBLE_DB = -55.0


class ZeroShot:
    """Frames of one shot share a verdict, which steadies it and spares most of the passes."""

    def __init__(
        self, model: str, vocabulary: Vocabulary, sound: bool, resources: Resources
    ) -> None:
        device = choose_device(resources.device)
        clip = load_clip(model, "openai")
        self._instruments, self._hears = vocabulary.instruments, sound
        names = [name.replace("_", " ") for name in self._instruments]
        captions = [caption.format(name) for name in names for caption in CAPTIONS]
        texts = F.normalize(
            TextEncoder(clip, device)([*captions, *NO_INSTRUMENT]).sentences.float()
        )
        named = texts[: len(captions)].unflatten(0, (len(names), -1)).mean(dim=1)
        self._classes: Tensor = clip.logit_scale.exp() * F.normalize(
            torch.cat([named, texts[len(captions) :]])
        )
        self._vision = VisionEncoder(clip, device, choose_dtype("auto", device))

    def annotate(self, videos: Iterable[Sequence[Moment]]) -> Iterator[list[Reply | Failure]]:
        for moments in videos:
            frames = np.stack([moment.frame for moment in moments])
            whole = self._embed([frames])[0]
            replies: list[Reply | Failure] = []
            for shot in _shots(whole):
                keys = frames[shot[2::5] or shot[-1:]]
                width = keys.shape[2]
                strips = [
                    keys[:, :, int(a * width) : round(b * width + 0.5)] for a, b in PARTS.values()
                ]
                parts = dict(zip(PARTS, map(self._probabilities, self._embed(strips)), strict=True))
                found = find_instruments(self._probabilities(whole[shot]), parts)
                replies += [Reply(self._describe(found, moments[index])) for index in shot]
            yield replies

    def _embed(self, views: Sequence[NDArray[np.uint8]]) -> Tensor:
        """Unit features `[views, frames, C]`."""
        pixels = torch.cat([fit_frames(frames, self._vision.side, "whole") for frames in views])
        if not (features := self._vision.embed(pixels).float().cpu()).isfinite().all():
            raise InputError("CLIP's image features are not finite. Its weights are damaged.")
        return F.normalize(features).view(len(views), len(views[0]), -1)

    def _probabilities(self, features: Tensor) -> Tensor:
        """Of each instrument, over some frames. What is left of 1 is that there is none."""
        return (features.mean(dim=0) @ self._classes.T).softmax(dim=0)[: len(self._instruments)]

    def _describe(self, found: dict[str, int], moment: Moment) -> str:
        placed = [(self._instruments[found[place]], place) for place in PLACES if place in found]
        action = "play" if loudness(moment.sound) > AUDIBLE_DB else "hold"
        lines = [
            f"{PERSON}_{n} {action} {name}" for n, (name, _) in enumerate(placed, 1) if self._hears
        ]
        lines += [f"{name} {place} {SCENE}" for name, place in placed]
        lines += [f"{one} left {other}" for (one, _), (other, _) in combinations(placed, 2)]
        return "\n".join(lines) or NOTHING


def _shots(features: Tensor) -> list[list[int]]:
    """Runs of frames that look like the first of their run."""
    shots = [[0]]
    for index in range(1, len(features)):
        if features[index] @ features[shots[-1][0]] < SAME_SHOT:
            shots.append([])
        shots[-1].append(index)
    return shots


def find_instruments(whole: Tensor, parts: dict[str, Tensor]) -> dict[str, int]:
    """The instrument at each place, from the probabilities in the whole frame and in its parts."""
    found: dict[str, int] = {}
    for place, here in parts.items():
        best = int(here.argmax())
        # Two views of one guitar may say guitar and ukulele, but then neither rules out the other.
        apart = all(
            here[best] > CLEARLY * here[other]
            and parts[there][other] > CLEARLY * parts[there][best]
            for there, other in found.items()
        )
        if here[best] >= SURE and apart:
            found[place] = best
    if len(found) > 1 and (whole.max() < 0.5 or int(whole.argmax()) in found.values()):
        return found

    views = torch.stack([*parts.values()])
    if max(whole.sum(), views.sum(dim=1).max()) < 0.5:
        return {}
    solo = int((whole + views.amax(dim=0) / 2).argmax())
    left, right, middle = (float(parts[place][solo]) for place in ("left", "right", "middle"))
    if max(left, right) < 2 * max(middle, min(left, right)):
        return {"middle": solo}
    return {"left" if left > right else "right": solo}
