"""From clips to features, in batches that run across videos."""

from collections import deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from shrike_avqa.device import choose_dtype
from shrike_avqa.features.encoders.audio import AudioEncoder
from shrike_avqa.features.encoders.checkpoint import load_clip
from shrike_avqa.features.encoders.vision import VisionEncoder, fit_frames
from shrike_avqa.features.loudness import loudness
from shrike_avqa.features.prefetch import prefetch
from shrike_avqa.features.settings import FeatureSettings
from shrike_avqa.features.stored import VideoFeatures
from shrike_avqa.features.video.stored import read_clip

# A GPU needs a large batch to be busy; a CPU is fastest while a layer's output fits its cache.
TOKENS_AT_ONCE = {"cuda": 64_000, "other": 1_100}
MOST_DECODERS = 16  # threads; more only wait for one another


class _Steps(NamedTuple):
    frames: Tensor
    sound: Tensor
    loudness: Tensor


class _Queue:
    """Rows of several tensors that go in and come out in pieces of different sizes."""

    def __init__(self) -> None:
        self.rows = 0
        self._pieces: deque[list[Tensor]] = deque()

    def put(self, columns: Iterable[Tensor]) -> None:
        self._pieces.append(list(columns))
        self.rows += len(self._pieces[-1][0])

    def take(self, count: int) -> list[Tensor]:
        self.rows -= count
        taken = []
        while count:
            piece = self._pieces.popleft()
            if len(piece[0]) > count:
                self._pieces.appendleft([column[count:] for column in piece])
            taken.append([column[:count] for column in piece])
            count -= len(taken[-1][0])
        return [torch.cat(parts) for parts in zip(*taken, strict=True)]


class Extractor:
    """The encoders, loaded once."""

    def __init__(self, settings: FeatureSettings, device: torch.device, batch: int | None) -> None:
        self.settings, self.device = settings, device
        self.dtype = choose_dtype(settings.precision, device)
        self.audio = AudioEncoder(settings, device)
        clip = load_clip(settings.vision, settings.pretrained)
        self.vision = VisionEncoder(clip, device, self.dtype)
        budget = TOKENS_AT_ONCE.get(device.type, TOKENS_AT_ONCE["other"])
        self.batch = batch or max(1, budget // (self.vision.grid**2 + 1))

    def extract(self, clips: Iterable[Path | bytes]) -> Iterator[VideoFeatures]:
        """Each clip's features, in order, as soon as its last frame has been through."""
        lengths: deque[int] = deque()
        done = _Queue()
        for outputs in self._overlapped(self._batches(clips, lengths)):
            done.put(outputs)
            while lengths and lengths[0] <= done.rows:
                yield VideoFeatures(*(column.numpy() for column in done.take(lengths.popleft())))

    def _batches(self, clips: Iterable[Path | bytes], lengths: deque[int]) -> Iterator[_Steps]:
        threads = 1 if self.device.type == "cpu" else min(torch.get_num_threads(), MOST_DECODERS)
        waiting = _Queue()
        for steps in prefetch(self._decode, clips, threads):
            lengths.append(len(steps.frames))
            waiting.put(steps)
            while waiting.rows >= self.batch:
                yield _Steps(*waiting.take(self.batch))
        if waiting.rows:
            yield _Steps(*waiting.take(waiting.rows))

    def _decode(self, source: Path | bytes) -> _Steps:
        clip = read_clip(source)
        frames = fit_frames(clip.frames, self.vision.side, self.settings.fit)
        return _Steps(frames, torch.from_numpy(clip.sound), torch.from_numpy(loudness(clip.sound)))

    def _overlapped(self, batches: Iterable[_Steps]) -> Iterator[list[Tensor]]:
        """Results come one batch late, so a GPU works while the last ones are being saved."""
        running: list[Tensor] = []
        for batch in batches:
            finished = [column.cpu() for column in running]
            running = self._encode(batch)
            if finished:
                yield finished
        if running:
            yield [column.cpu() for column in running]

    def _encode(self, steps: _Steps) -> list[Tensor]:
        # Kernels are chosen by shape, and merging magnifies their last bits into other tokens.
        # With one shape for every batch, a frame's features do not depend on its neighbours.
        count = len(steps.frames)
        if count < self.batch:
            steps = _Steps(*(column[torch.arange(self.batch) % count] for column in steps))
        audio = self.audio(steps.sound)
        columns = (*self.vision(steps.frames, self.settings.tokens), audio, steps.loudness)
        return [column[:count].half() for column in columns]
