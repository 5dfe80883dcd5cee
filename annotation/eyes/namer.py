"""What a crop of the picture shows, by the captions that fit it best."""

from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import torch
from PIL import Image
from safetensors.torch import load, save
from torch import Tensor
from torch.nn import functional as F

from shrike_avqa.annotation.backends.interface import Remember
from shrike_avqa.annotation.eyes.towers import Towers
from shrike_avqa.errors import InputError

CAPTIONS = ("a photo of a person playing the {}.", "{}", "{} solo performance")
# Other names for what MUSIC-AVQA calls by one.
LOOKS = {
    "acoustic guitar": ("acoustic guitar", "classical guitar"),
    "bagpipe": ("bagpipes",),
    "drum": ("drums", "snare drum"),
    "electric bass": ("electric bass guitar",),
    "piano": ("piano", "electric keyboard"),
    "tuba": ("tuba", "euphonium"),
    "xylophone": ("xylophone", "marimba", "vibraphone"),
}
NO_INSTRUMENT = (
    "a photo of a person.", "a photo of a person singing.", "a photo of an audience.",
    "a photo of a person dancing.", "a photo of a conductor.", "a photo of an empty room.",
    "a photo of an animal.", "a title card with text.", "a photo of a landscape.",
    "a photo of furniture.",
)  # fmt: skip
ATTENDED = (
    "a photo of a person playing a musical instrument.",
    "a close-up of hands playing a musical instrument.",
    "a clip art drawing of a musical instrument.",
)
MANNERS = (
    *ATTENDED,
    "a photo of a musical instrument in an empty room.",
    "a photo of a musical instrument on a stand, or hanging on a wall.",
)
SHARPNESS = 110  # from cosines to logits, as both SigLIP and CLIP have learnt it


class Naming(NamedTuple):
    """Logits for `N` crops."""

    instruments: Tensor  # [N, instruments], against the likeliest thing that is no instrument
    attended: Tensor  # [N]: that an instrument is in someone's hands, or drawn, and not put away


class Namer:
    """Captions are read once, and then come from `remember`."""

    @torch.inference_mode()
    def __init__(self, towers: Towers, names: Sequence[str], remember: Remember) -> None:
        looks = [LOOKS.get(name, (name,)) for name in names]
        self._towers, self._counts = towers, [*map(len, looks)]
        captions = [caption.format(look) for look in chain(*looks) for caption in CAPTIONS]
        texts = [*captions, *NO_INSTRUMENT, *MANNERS]
        stored = remember(texts, lambda: save({"texts": _unit(towers.read(texts))}))
        named, others = load(stored)["texts"].tensor_split([len(captions)])
        named = F.normalize(named.unflatten(0, (-1, len(CAPTIONS))).mean(dim=1))
        self._texts = SHARPNESS * torch.cat([named, others])

    @torch.inference_mode()
    def __call__(self, crops: Sequence[Image.Image]) -> Naming:
        logits = _unit(self._towers.see(crops)) @ self._texts.T
        *looks, nothing, manners = logits.split(
            [*self._counts, len(NO_INSTRUMENT), len(MANNERS)], 1
        )
        named = torch.stack([part.amax(dim=1) for part in looks], dim=1)
        attended = manners[:, : len(ATTENDED)].amax(dim=1) - manners[:, len(ATTENDED) :].amax(dim=1)
        return Naming(named - nothing.amax(dim=1, keepdim=True), attended)


def _unit(features: Tensor) -> Tensor:
    if not features.isfinite().all():
        raise InputError("The features of annotate.model are not finite. Its weights are damaged.")
    return F.normalize(features.float()).cpu()
