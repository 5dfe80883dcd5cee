"""Stage 1: fit the scene-graph decoder to the annotations."""

from typing import Any

import torch
from torch import Tensor

from shrike_avqa.models.batches import Videos
from shrike_avqa.models.graph_decoder import GraphDecoder
from shrike_avqa.models.graph_loss import GraphTargets, count_hits, hungarian_loss
from shrike_avqa.models.runtime import Runtime
from shrike_avqa.models.settings import GraphSettings
from shrike_avqa.models.tables import Table
from shrike_avqa.models.training.checkpoint import Metrics
from shrike_avqa.models.training.loop import Task


class GraphTask(Task):
    """The first `size` rows of `segments` and `targets` train; the others validate."""

    static = False  # The matching runs on the CPU.

    def __init__(
        self,
        network: GraphDecoder,
        settings: GraphSettings,
        segments: Table[Videos],
        targets: GraphTargets,
        size: int,
        runtime: Runtime,
    ) -> None:
        self.network, self.size = network.to(runtime.device), size
        self._settings, self._segments, self._runtime = settings, segments, runtime
        order = torch.arange(len(targets.mask))
        if settings.shuffle:
            seeded = torch.Generator().manual_seed(settings.seed)
            order[:size] = torch.randperm(size, generator=seeded)
            order[size:] = size + torch.randperm(len(order) - size, generator=seeded)
        self._targets = GraphTargets(*(part[order].to(runtime.device) for part in targets))
        self._held_out = torch.arange(size, len(order))
        network.inputs.calibrate(segments, torch.arange(size))

    def batch(self, rows: Tensor) -> tuple[Videos, GraphTargets]:
        videos = self._segments(rows)
        places, segments = rows.to(self._runtime.device, non_blocking=True), videos.mask.shape[1]
        triplets, mask = (part[places, :segments] for part in self._targets)
        return videos, GraphTargets(triplets, mask & videos.mask)

    def loss(self, *batch: Any) -> Tensor:
        videos, targets = batch
        logits = self.network.classify(self.network(videos))
        return hungarian_loss(logits, targets, self._settings.none_weight)

    @torch.no_grad()
    def validate(self) -> tuple[float, Metrics]:
        if not len(self._held_out):
            return 0.0, {}
        self.network.eval()
        losses, counts = [], []
        for rows in self._held_out.split(self._settings.batch_size):
            videos, targets = self.batch(rows)
            with self._runtime.autocast():
                logits = self.network.classify(self.network(videos))
            losses.append(hungarian_loss(logits, targets, self._settings.none_weight) * len(rows))
            counts.append(count_hits(logits.best(), targets))
        loss = torch.stack(losses).sum().item() / len(self._held_out)
        right, made, annotated = torch.stack(counts).sum(dim=0).tolist()
        precision, recall = 100 * right / max(made, 1), 100 * right / max(annotated, 1)
        # By F1: the loss turns up with overconfidence long before the triplets get worse.
        f1 = 200 * right / max(made + annotated, 1)
        return f1, {"val_loss": loss, "precision": precision, "recall": recall}
