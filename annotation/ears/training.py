"""Make the listener again: `make listener`. It hears rendered music only, and no recording."""

import sys
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from rich.progress import track
from safetensors.torch import save_file
from scipy.signal import fftconvolve
from torch import Tensor
from torch.nn import functional as F

from shrike_avqa.annotation.ears import WEIGHTS
from shrike_avqa.annotation.ears.listener import (
    BANDS,
    FRAMES,
    PER_OCTAVE,
    SOURCES,
    Listener,
    cell_power,
    spectra,
)
from shrike_avqa.annotation.ears.music import PHRASE, render
from shrike_avqa.features.video.timeline import SAMPLE_RATE

PHRASES = 72  # for each source and font
STEPS, BATCH, LEARNING_RATE = 9000, 48, 4e-3
VOICES = torch.tensor([0.27, 0.43, 0.22, 0.08])  # the chances of one to four sources at once
AUDIBLE = 0.01  # a source's share of the power


def record(fonts: list[Path], phrases: int) -> Tensor:
    """Spectra `[sources, takes, BANDS, PHRASE * FRAMES]`, each take in a room of its own."""
    random, takes = np.random.default_rng(0), []
    for source in track(SOURCES, "Rendering"):
        dry = np.concatenate([render(source, font, phrases, random) for font in fonts])
        wet = np.stack([_in_a_room(phrase, random) for phrase in dry if phrase.any()])
        power = spectra(torch.from_numpy(np.resize(wet, dry.shape)).view(-1, SAMPLE_RATE))
        power = power.unflatten(0, (-1, PHRASE)).transpose(1, 2).flatten(2)
        takes.append((power / power.mean(dim=(1, 2), keepdim=True)).bfloat16())
    return torch.stack(takes)


def _in_a_room(dry: NDArray[np.float32], random: Generator) -> NDArray[np.float32]:
    """With an instrument's resonances and a room's echoes, and now and then overdriven."""
    for seconds, level in ((0.02, random.uniform(-15, 3)), (1.8, random.uniform(-18, 6))):
        length = int(random.uniform(0.15, 1) * seconds * SAMPLE_RATE)
        echo = random.normal(size=length) * np.logspace(0, -3, length)
        echo *= 10 ** (level / 20) / np.linalg.norm(echo)
        echo[0] = 1
        dry = fftconvolve(dry, echo.astype(np.float32))[: len(dry)]
    drive = random.choice([0.05, 0.05, 0.3]) / float(dry.std())
    return np.asarray(np.tanh(dry * drive), np.float32)


def mix(takes: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Spectra of random ensembles `[B, BANDS, FRAMES]`, and each source's `[B, sources, cells]`."""
    voices = torch.multinomial(VOICES, count, replacement=True) + 1
    rows = torch.arange(count).repeat_interleave(voices)
    sources = torch.randint(len(SOURCES), rows.shape)
    take = torch.randint(takes.shape[1], rows.shape)
    start = torch.randint(takes.shape[3] - FRAMES, rows.shape)
    stems = takes.unfold(3, FRAMES, 1)[sources, take, :, start].float()
    levels = stems.mean(dim=(1, 2), keepdim=True)
    # Transposing the whole spectrum moves the resonances too, as another maker's would lie.
    shifted = torch.arange(BANDS) + (2.2 * torch.randn(len(rows), 1)).round().long()
    stems = stems.gather(1, shifted.clamp(0, BANDS - 1)[..., None].expand_as(stems))
    for knots, decibels in ((3, 4), (9, 4), (36, 3)):
        stems *= _equaliser(len(rows), knots, decibels)
    # Fonts are sampled close up. From across a room, an instrument is duller.
    octaves = (
        torch.arange(BANDS)[:, None] - torch.randint(30, 110, (len(rows), 1, 1))
    ) / PER_OCTAVE
    stems *= 10 ** (octaves.clamp(min=0) * torch.normal(-0.3, 0.3, (len(rows), 1, 1)))
    stems *= levels * _equaliser(len(rows), 1, 4.5) / stems.mean(dim=(1, 2), keepdim=True).add(1e-9)

    # A small microphone loses the bass, and a low sampling rate or a codec the treble.
    bands = torch.arange(BANDS)[:, None]
    lowest = 80 * torch.rand(count, 1, 1) - 45
    highest = torch.tensor([144, 154, 154, 170, 170])[torch.randint(5, (count, 1, 1))]
    channel = ((bands - lowest) / 5).sigmoid() * (2 * (highest - bands)).sigmoid()
    stems *= channel[rows]
    power = stems.new_zeros(count, BANDS, FRAMES).index_add_(0, rows, stems)
    hiss = torch.rand_like(power).square_() * _equaliser(count, 4, 8) * channel * 0.98**bands
    hiss *= power.mean(dim=(1, 2), keepdim=True) * 10 ** (-0.3 - 3.5 * torch.rand(count, 1, 1))
    cells = cell_power(stems)
    each = cells.new_zeros(count, len(SOURCES), cells.shape[1])
    return power + hiss, each.index_put_((rows, sources), cells, accumulate=True)


def _equaliser(count: int, knots: int, decibels: float) -> Tensor:
    """Smooth random gains `[count, BANDS, 1]`."""
    gains = decibels * torch.randn(count, 1, knots)
    return torch.pow(10, F.interpolate(gains, BANDS, mode="linear").mT / 10)


def train(takes: Tensor, steps: int) -> Listener:
    """Loud cells count for more, by the root of their power."""
    torch.manual_seed(0)
    listener = Listener().to(memory_format=torch.channels_last)
    matrices = {p: torch.zeros_like(p) for p in listener.parameters() if p.ndim > 1}
    adam = torch.optim.Adam([p for p in listener.parameters() if p.ndim == 1])
    for step in track(range(steps), "Training"):
        power, each = mix(takes, BATCH)
        verdict, total = listener(power), each.sum(dim=1, keepdim=True) + 1e-12
        weights = F.normalize(total.sqrt(), p=1, dim=2)
        loss = -(weights * each / total * verdict.cells.log_softmax(dim=1)).sum() / BATCH
        present = (each.sum(dim=2) > AUDIBLE * total.sum(dim=2)).float()
        loss += 4 * F.binary_cross_entropy_with_logits(verdict.present, present)
        listener.zero_grad()
        loss.backward()
        adam.param_groups[0]["lr"] = rate = LEARNING_RATE * min(
            step / 50, 1, 1.5 - 1.5 * step / steps
        )
        adam.step()
        for matrix, momentum in matrices.items():
            _muon_step(matrix, momentum, rate)
    return listener.eval()


@torch.no_grad()
def _muon_step(matrix: Tensor, momentum: Tensor, rate: float) -> None:
    """A step along the orthogonal part of the momentum. torch's Muon takes no convolutions."""
    assert matrix.grad is not None
    update = matrix.grad.lerp(momentum.lerp_(matrix.grad, 0.1), 0.9).flatten(1)
    left, _, right = torch.linalg.svd(update.T, full_matrices=False)
    size = 0.2 * max(update.shape) ** 0.5
    matrix.mul_(1 - 0.1 * rate).sub_((left @ right).T.reshape(matrix.shape), alpha=rate * size)


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    trained = train(record([*map(Path, sys.argv[1:])], PHRASES), STEPS).state_dict()
    save_file({name: value.contiguous() for name, value in trained.items()}, WEIGHTS)
