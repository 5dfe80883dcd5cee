"""Fit the event localiser, with the decoder frozen."""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from shrike_avqa.models.batches import Triplets, Videos
from shrike_avqa.models.events import EventLocaliser
from shrike_avqa.models.runtime import Runtime
from shrike_avqa.models.tables import Table
from shrike_avqa.models.training.checkpoint import Metrics
from shrike_avqa.models.training.loop import Task

EVALUATED_AT_ONCE = 64


class Events(NamedTuple):
    """Labelled videos, on the CPU."""

    video: Tensor  # [N], rows of the tables
    labels: Tensor  # [N, T], a class a step


class EventTask(Task):
    """The measure is accuracy per second."""

    static = True

    def __init__(
        self,
        network: EventLocaliser,
        videos: Table[Videos],
        triplets: Table[Triplets] | None,
        train: Events,
        val: Events,
        runtime: Runtime,
    ) -> None:
        self.network, self.size = network.to(runtime.device), len(train.video)
        self._videos, self._triplets, self._runtime = videos, triplets, runtime
        self._train, self._val = train, val
        network.inputs.calibrate(videos, train.video.unique())

    def batch(
        self, rows: Tensor, split: Events | None = None
    ) -> tuple[Videos, Triplets | None, Tensor]:
        video, labels = (column[rows] for column in split or self._train)
        videos = self._videos(video)
        labels = labels[:, : videos.mask.shape[1]].to(self._runtime.device, non_blocking=True)
        triplets = self._triplets(video) if self._triplets else None
        return videos, triplets, torch.where(videos.mask, labels, -1)

    def loss(self, *batch: Any) -> Tensor:
        videos, triplets, labels = batch
        return F.cross_entropy(self.network(videos, triplets).mT, labels, ignore_index=-1)

    def validate(self) -> tuple[float, Metrics]:
        right, seconds = self.count(self._val)
        accuracy = 100 * right / max(seconds, 1)
        return accuracy, {"accuracy": accuracy}

    @torch.no_grad()
    def count(self, split: Events) -> tuple[int, int]:
        """How many seconds get the right class, and how many there are."""
        self.network.eval()
        right = seconds = 0
        for start in range(0, len(split.video), EVALUATED_AT_ONCE):
            rows = torch.arange(start, min(start + EVALUATED_AT_ONCE, len(split.video)))
            videos, triplets, labels = self.batch(rows, split)
            with self._runtime.autocast():
                right += int((self.network(videos, triplets).argmax(dim=-1) == labels).sum())
            seconds += int(videos.mask.sum())
        return right, seconds
