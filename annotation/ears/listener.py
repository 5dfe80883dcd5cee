"""A small network that shares out a second's sound among the instruments.

It names the source of each cell of a spectrogram. Since the cells' power is known, that gives each
instrument's level, and the choice can be narrowed to the instruments that are seen.
"""

from functools import cache
from typing import NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from shrike_avqa.annotation.ears import WEIGHTS
from shrike_avqa.annotation.vocabulary import INSTRUMENTS
from shrike_avqa.features.video.timeline import SAMPLE_RATE

SOURCES = (*INSTRUMENTS, "other")  # a voice, applause, or an instrument that it has no name for

LOWEST_HZ, PER_OCTAVE, BANDS = 62.5, 24, 168
WINDOW, FRAMES = 1024, 32  # samples in a frame, and frames in a second
CELL = (4, 4)  # bands and frames
RANGE_DB = 55  # below the second's strongest band
HARMONICS = (1 / 3, 1 / 2, 2 / 3, 1, 3 / 2, 2, 3, 4, 5)


class Verdict(NamedTuple):
    """Logits over `SOURCES`, for `B` seconds."""

    cells: Tensor  # [B, sources, cells]: whose the cell's power is
    present: Tensor  # [B, sources]: whether it sounds at all


def spectra(sound: Tensor) -> Tensor:
    """The power `[B, BANDS, FRAMES]` of seconds `[B, SAMPLE_RATE]`, in bands of a quarter tone."""
    frames = sound.unfold(1, WINDOW, (SAMPLE_RATE - WINDOW) // (FRAMES - 1))
    power: Tensor = (
        torch.fft.rfft(frames * torch.hann_window(WINDOW), norm="forward").abs().square()
    )
    return (power @ _bands()).mT


def cell_power(power: Tensor) -> Tensor:
    """Spectra `[..., BANDS, FRAMES]` as the mean power of the verdict's cells `[..., cells]`."""
    return F.avg_pool2d(power, CELL).flatten(-2)


@cache
def _bands() -> Tensor:
    """Triangles `[bins, BANDS]`, a bin wide at least, that keep each bin's power."""
    step = SAMPLE_RATE / WINDOW
    centres = LOWEST_HZ * 2 ** (torch.arange(BANDS) / PER_OCTAVE)
    widths = (centres * (2 ** (1 / PER_OCTAVE) - 1)).clamp(min=step)
    bins = torch.arange(WINDOW // 2 + 1)[:, None] * step
    return F.normalize((1 - (bins - centres).abs() / widths).clamp(min=0), p=1, dim=1)


def _convolution(inputs: int, outputs: int, stride: int = 1, spread: int = 1) -> nn.Module:
    layer = nn.Conv2d(inputs, outputs, 3, stride, (spread, 1), (spread, 1), bias=False)
    return nn.Sequential(layer, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class Listener(nn.Module):
    """Level is removed first, so a second sounds the same to it at any volume."""

    def __init__(self, width: int = 64) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            _convolution(len(HARMONICS) + 1, width // 2, 2), _convolution(width // 2, width, 2)
        )
        self.near = _convolution(width, width, spread=3)
        self.down = _convolution(width, 3 * width // 2, 2)
        self.far = _convolution(3 * width // 2, 3 * width // 2, spread=3)
        self.up = nn.Conv2d(3 * width // 2, width, 1)
        self.whole = nn.Sequential(nn.Linear(3 * width, 4 * width), nn.ReLU(inplace=True))
        self.context = nn.Linear(4 * width, width + len(SOURCES))
        self.present = nn.Linear(4 * width, len(SOURCES))
        self.cells = nn.Sequential(
            nn.ReLU(), nn.Conv2d(width, width, 1), nn.ReLU(), nn.Conv2d(width, len(SOURCES), 1)
        )

    def forward(self, power: Tensor) -> Verdict:
        """Takes `spectra`."""
        fine = self.stem(_stacked(power))
        fine = fine + self.near(fine)
        coarse = self.down(fine)
        coarse = coarse + self.far(coarse)
        whole = self.whole(torch.cat([coarse.mean(dim=(2, 3)), coarse.amax(dim=(2, 3))], dim=1))
        context, lean = self.context(whole)[..., None, None].split(fine.shape[1], dim=1)
        cells = self.cells(fine + F.interpolate(self.up(coarse), scale_factor=2) + context)
        return Verdict((cells + lean).flatten(2), self.present(whole))


def _stacked(power: Tensor) -> Tensor:
    """Decibels from 0 to 1, with each band's harmonics and its own height as channels."""
    relative = power / power.amax(dim=(1, 2), keepdim=True).clamp(min=1e-20)
    level = 1 + (relative + 10 ** (-RANGE_DB / 10)).log10() * 10 / RANGE_DB
    shifts = (PER_OCTAVE * torch.tensor(HARMONICS).log2()).round().int().tolist()
    height = torch.linspace(-0.5, 0.5, BANDS)[:, None].expand_as(level)
    channels = [F.pad(level, (0, 0, -shift, shift)) for shift in shifts]
    return torch.stack([*channels, height], dim=3).permute(0, 3, 1, 2)


def load_listener() -> Listener:
    """The one that comes with the package."""
    with torch.random.fork_rng(devices=[]):  # A caller's random numbers are not ours to draw.
        listener = Listener()
    listener.load_state_dict(load_file(WEIGHTS))
    return listener.eval().requires_grad_(False)
