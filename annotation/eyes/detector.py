"""Boxes around people and instruments, from OWL-ViT."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from open_clip import OPENAI_DATASET_MEAN, OPENAI_DATASET_STD
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import box_convert
from transformers import OwlViTForObjectDetection

from shrike_avqa.annotation.backends.weights import load_network, load_tokenizer

PATCHES = 300  # in a frame of any shape
PEOPLE = ("a photo of a person", "a person")


class Boxes(NamedTuple):
    """One for each patch. Scores are from 0 to 1, and a plain find has about 0.3."""

    corners: Tensor  # [N, 4]: left, top, right and bottom, in pixels
    person: Tensor  # [N]
    instruments: Tensor  # [N, instruments]


class Detector:
    """Takes the frame in its own shape, where the model's processor would stretch it square."""

    def __init__(
        self, folder: Path, names: Sequence[str], device: torch.device, dtype: torch.dtype
    ) -> None:
        self._network = network = load_network(OwlViTForObjectDetection, folder, device)
        queries = [*PEOPLE, *(f"a photo of a {name}" for name in names)]
        tokens = load_tokenizer(folder)(queries, padding=True, truncation=True, return_tensors="pt")
        with torch.inference_mode():
            texts = network.owlvit.text_model(**tokens.to(device)).pooler_output
            self._queries = network.owlvit.text_projection(texts)[None]
        del network.owlvit.text_model
        self._half = torch.autocast(device.type, dtype, enabled=dtype != torch.float32)

    @torch.inference_mode()
    def __call__(self, frame: NDArray[np.uint8]) -> Boxes:
        network, (height, width) = self._network, frame.shape[:2]
        patch = network.config.vision_config.patch_size
        scale = (PATCHES / (height * width)) ** 0.5
        size = [patch * min(max(2, round(side * scale)), PATCHES // 4) for side in (height, width)]
        pixels = torch.tensor(frame, device=network.device).permute(2, 0, 1)[None] / 255
        pixels = F.interpolate(pixels, size, mode="bicubic", antialias=True)
        mean, spread = pixels.new_tensor([OPENAI_DATASET_MEAN, OPENAI_DATASET_STD])[..., None, None]
        with self._half:
            grid = network.image_embedder((pixels - mean) / spread, interpolate_pos_encoding=True)[
                0
            ]
        patches = grid.flatten(1, 2).float()
        boxes = network.box_predictor(patches, grid, interpolate_pos_encoding=True)[0].cpu()
        scores = network.class_predictor(patches, self._queries)[0][0].sigmoid().cpu()
        corners = box_convert(boxes, "cxcywh", "xyxy").clamp(0, 1) * torch.tensor(
            [width, height] * 2
        )
        return Boxes(corners, scores[:, : len(PEOPLE)].mean(dim=1), scores[:, len(PEOPLE) :])
