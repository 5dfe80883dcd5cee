"""From the frozen encoders' features to F_v, F_a and F_p."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shrike_avqa.models.batches import Videos
from shrike_avqa.models.settings import ModelSettings, VideoWidths

CALIBRATION_VIDEOS = 128
OCTAVES = 4
LOUDNESS_RANGE_DB = 80


class Projection(nn.Linear):
    """A linear layer that takes stored fp16 features, and may standardise them first."""

    mean: Tensor
    scale: Tensor

    def __init__(self, inputs: int, outputs: int, standardise: bool = False) -> None:
        super().__init__(inputs, outputs)
        self.standardise = standardise
        if standardise:
            self.register_buffer("mean", torch.zeros(inputs))
            self.register_buffer("scale", torch.ones(inputs))

    def calibrate(self, examples: Tensor) -> None:
        """Take the mean and spread from `examples [..., C]`."""
        spread, mean = torch.std_mean(examples.flatten(0, -2).float(), dim=0, correction=0)
        self.mean.copy_(mean)
        # A feature that hardly varies in the examples must not be blown up where it does.
        self.scale.copy_(1 / spread.clamp(min=0.1 * spread.mean().item() + 1e-3))

    def forward(self, input: Tensor) -> Tensor:
        if not torch.is_autocast_enabled(input.device.type):
            input = input.to(self.weight.dtype)
        if not self.standardise:
            return F.linear(input, self.weight, self.bias)
        weight = self.weight * self.scale  # The weights are far smaller than the input.
        return F.linear(input, weight, self.bias - (weight * self.mean).sum(dim=1))


class Waves(nn.Module):
    """Embeds `[..., n]` numbers between 0 and 1, through sines and cosines of a few octaves."""

    def __init__(self, numbers: int, width: int) -> None:
        super().__init__()
        self.mix = Projection(numbers * 2 * OCTAVES, width)

    def forward(self, x: Tensor) -> Tensor:
        rates = torch.pi * 2.0 ** torch.arange(OCTAVES, device=x.device)
        angles = (x.float()[..., None] * rates).flatten(-2)
        embedded: Tensor = self.mix(torch.cat([angles.sin(), angles.cos()], dim=-1))
        return embedded


class VideoInputs(nn.Module):
    """Projects every feature to the model's width; the controls and the additions act here."""

    def __init__(self, settings: ModelSettings, widths: VideoWidths) -> None:
        super().__init__()
        self.settings, width = settings, settings.width
        self.visual = Projection(widths.visual, width, settings.standardise)
        self.tokens = Projection(widths.token, width, settings.standardise)
        self.audio = Projection(widths.audio, width, settings.standardise)
        self.geometry = Waves(3, width) if settings.token_geometry else None
        self.loudness = Waves(1, width) if settings.loudness else None

    def calibrate(self, table: Callable[[Tensor], Videos], rows: Tensor) -> None:
        """Fit the standardisation, if there is one, to an even sample of the training `rows`."""
        if not self.settings.standardise:
            return
        videos = table(rows[:: math.ceil(len(rows) / CALIBRATION_VIDEOS)])
        for name in ("visual", "tokens", "audio"):
            getattr(self, name).calibrate(getattr(videos, name)[videos.mask])

    def streams(self, videos: Videos) -> Tensor:
        """F_v stacked on F_a, `[B, 2, T, D]`."""
        videos = controlled(videos, self.settings)
        audio = self.audio(videos.audio)
        if self.loudness is not None:
            level = 1 + videos.loudness.float()[..., None] / LOUDNESS_RANGE_DB
            audio = audio + self.loudness(level)
        return torch.stack([self.visual(videos.visual), audio], dim=1)

    def patches(self, videos: Videos) -> Tensor:
        """F_p, `[B, T, M, D]`."""
        videos = controlled(videos, self.settings)
        patches: Tensor = self.tokens(videos.tokens)
        if self.geometry is not None:
            sides = videos.areas[..., None].float().sqrt()
            patches = patches + self.geometry(torch.cat([videos.centres.float(), sides], dim=-1))
        return patches


def controlled(videos: Videos, settings: ModelSettings) -> Videos:
    """With zeros for the picture or the sound, where a control hides it."""
    hidden = [] if settings.picture else ["visual", "tokens", "centres", "areas"]
    hidden += [] if settings.sound else ["audio", "loudness"]
    return videos._replace(**{name: getattr(videos, name) * 0 for name in hidden})
