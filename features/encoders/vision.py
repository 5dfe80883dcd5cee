"""CLIP's image tower: a class feature from a plain pass, and tokens from a merging one."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from open_clip import OPENAI_DATASET_MEAN, OPENAI_DATASET_STD
from torch import Tensor, nn
from torch.nn import functional as F

from shrike_avqa.features.encoders.block import Block
from shrike_avqa.features.encoders.merging import merge_matrix, merge_schedule
from shrike_avqa.features.settings import Fit


class FrameFeatures(NamedTuple):
    """What a batch of frames becomes. Token 0 is the class token: centred, and of no area."""

    visual: Tensor  # [B, C], in the space that CLIP shares with text
    tokens: Tensor  # [B, M, D]
    centres: Tensor  # [B, M, 2], x then y, from 0 to 1
    areas: Tensor  # [B, M], as shares of the frame


def fit_frames(frames: NDArray[np.uint8], side: int, fit: Fit) -> Tensor:
    """RGB frames `[B, H, W, 3]` as squares `[B, side, side, 3]`, still bytes."""
    pixels = torch.from_numpy(np.ascontiguousarray(frames)).permute(0, 3, 1, 2)
    height, width = pixels.shape[2:]
    short = min(height, width)
    size = (side, side) if fit == "whole" else (height * side // short, width * side // short)
    pixels = F.interpolate(pixels, size, mode="bicubic", antialias=True)
    top, left = (round((length - side) / 2) for length in size)
    return pixels[:, :, top : top + side, left : left + side].permute(0, 2, 3, 1).contiguous()


class VisionEncoder(nn.Module):
    """Takes frames from `fit_frames`, on any device; they cross to its own as bytes."""

    positions: Tensor
    patch_weight: Tensor
    first_token: Tensor

    def __init__(self, clip: Any, device: torch.device, dtype: torch.dtype) -> None:
        super().__init__()
        tower = clip.visual
        self.side: int = tower.image_size[0]
        self.grid: int = tower.grid_size[0]
        self.blocks = nn.ModuleList(Block(block) for block in tower.transformer.resblocks)
        self.norm_in, self.norm_out, self.projection = tower.ln_pre, tower.ln_post, tower.proj

        # Patches do not overlap, so the convolution is a matrix product, which also takes over the
        # colour normalisation. Its input is the byte less 128, exact in half precision.
        mean, spread = 255 * torch.tensor([OPENAI_DATASET_MEAN, OPENAI_DATASET_STD])
        weight = tower.conv1.weight.float().permute(0, 2, 3, 1) / spread
        offset = (weight * (128 - mean)).sum(dim=(1, 2, 3))
        self.register_buffer("patch_weight", weight.flatten(1))
        self.register_buffer("positions", tower.positional_embedding[1:] + offset)
        self.register_buffer("first_token", tower.class_embedding + tower.positional_embedding[0])
        self.to(device, dtype)

    @torch.inference_mode()
    def embed(self, frames: Tensor) -> Tensor:
        """The class features `[B, C]` alone."""
        return self._plain_pass(self._start(frames)[0])

    @torch.inference_mode()
    def forward(self, frames: Tensor, tokens: int) -> FrameFeatures:
        """Both passes, the second merged down to `tokens` tokens."""
        start, keys = self._start(frames)
        schedule = merge_schedule(start.shape[1], tokens, len(self.blocks))
        x, sizes = start, start.new_ones(start.shape[:2], dtype=torch.float32)
        centres = self._patch_centres().expand(len(x), -1, -1)
        for layer, (block, count) in enumerate(zip(self._blocks(), schedule, strict=True)):
            if layer:  # Proportional attention: a token of n patches counts n times.
                x, keys = block.attend(x, sizes.log().to(x.dtype)[:, None, None])
            if count:
                matrix, sizes = merge_matrix(keys.mean(dim=1), sizes, count)
                x, centres = matrix.to(x.dtype) @ x, matrix @ centres
            x = block.feed_forward(x)
        areas = F.pad(sizes[:, 1:], (1, 0)) / self.grid**2
        return FrameFeatures(self._plain_pass(start), self.norm_out(x), centres, areas)

    def _start(self, frames: Tensor) -> tuple[Tensor, Tensor]:
        """All that the two passes share: up to the end of the first block's attention."""
        patch = self.side // self.grid
        cells = frames.to(self.positions.device, non_blocking=True)
        cells = cells.view(-1, self.grid, patch, self.grid, patch * 3).transpose(2, 3)
        cells = cells.reshape(len(frames), self.grid**2, -1).to(self.positions.dtype).sub_(128)
        x = F.linear(cells, self.patch_weight).add_(self.positions)
        x = torch.cat([self.first_token.expand(len(x), 1, -1), x], dim=1)
        return self._blocks()[0].attend(self.norm_in(x))

    def _plain_pass(self, x: Tensor) -> Tensor:
        first, *others = self._blocks()
        x = first.feed_forward(x)
        for block in others:
            # Only the class token is read at the end, so the last block skips the rest.
            x = block.feed_forward(block.attend(x, first=block is others[-1])[0])
        pooled: Tensor = self.norm_out(x[:, 0]) @ self.projection
        return pooled

    def _patch_centres(self) -> Tensor:
        axis = (torch.arange(self.grid, device=self.positions.device) + 0.5) / self.grid
        return F.pad(torch.cartesian_prod(axis, axis).flip(-1), (0, 0, 1, 0), value=0.5)

    def _blocks(self) -> list[Block]:
        return [block for block in self.blocks if isinstance(block, Block)]
