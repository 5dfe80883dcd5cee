"""Crops and captions in one space, by transformers' SigLIP, or open_clip's CLIP."""

from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from transformers import SiglipTextModel, SiglipVisionModel

from shrike_avqa.annotation.backends.weights import load_network, load_tokenizer
from shrike_avqa.features.encoders.checkpoint import load_clip
from shrike_avqa.features.encoders.text import TextEncoder
from shrike_avqa.features.encoders.vision import VisionEncoder


class Towers(Protocol):
    """Each gives features `[N, C]`."""

    def see(self, crops: Sequence[Image.Image]) -> Tensor: ...

    def read(self, texts: Sequence[str]) -> Tensor: ...


class Siglip:
    """The text tower is the larger, and is loaded only to read."""

    def __init__(self, folder: Path, device: torch.device, dtype: torch.dtype) -> None:
        self._folder = folder
        self._vision = load_network(SiglipVisionModel, folder, device).to(dtype)

    def see(self, crops: Sequence[Image.Image]) -> Tensor:
        vision = self._vision
        pixels = _squares(crops, vision.config.image_size).to(vision.device).permute(0, 3, 1, 2)
        features: Tensor = vision((pixels / 127.5 - 1).to(vision.dtype)).pooler_output
        return features

    def read(self, texts: Sequence[str]) -> Tensor:
        """SigLIP was trained on texts that are padded to its whole context."""
        tower = load_network(SiglipTextModel, self._folder, self._vision.device)
        context = tower.config.max_position_embeddings
        tokens = load_tokenizer(self._folder)(
            texts, padding="max_length", truncation=True, max_length=context, return_tensors="pt"
        )
        features: Tensor = tower(tokens.input_ids.to(tower.device)).pooler_output
        return features


class Clip:
    """With OpenAI's weights."""

    def __init__(self, name: str, device: torch.device, dtype: torch.dtype) -> None:
        self._clip, self._device = load_clip(name, "openai"), device
        self._vision = VisionEncoder(self._clip, device, dtype)

    def see(self, crops: Sequence[Image.Image]) -> Tensor:
        return self._vision.embed(_squares(crops, self._vision.side))

    def read(self, texts: Sequence[str]) -> Tensor:
        sentences: Tensor = TextEncoder(self._clip, self._device)(texts).sentences
        return sentences


def _squares(crops: Sequence[Image.Image], side: int) -> Tensor:
    return torch.from_numpy(np.array([crop.resize((side, side)) for crop in crops]))
