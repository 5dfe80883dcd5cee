"""The Hungarian loss (Eq. 14–15), and how well predicted triplets meet annotated ones."""

from typing import NamedTuple

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from shrike_avqa.models.graph_decoder import TripletLogits


class GraphTargets(NamedTuple):
    """Annotated triplets as class numbers, padded with the None triplet (0, 0, 0)."""

    triplets: Tensor  # [B, S, L, 3]
    mask: Tensor  # [B, S], false on padding and where annotation failed


def match(costs: Tensor) -> Tensor:
    """For each of `costs [..., L, L]`, the column of each row that makes the sum least.

    The whole batch crosses to the CPU and back in one transfer each way.
    """
    matrices = costs.detach().flatten(0, -3).nan_to_num().cpu().numpy()
    columns = np.stack([linear_sum_assignment(matrix)[1] for matrix in matrices])
    return torch.from_numpy(columns).to(costs.device, non_blocking=True).view(costs.shape[:-1])


def hungarian_loss(logits: TripletLogits, targets: GraphTargets, none_weight: float) -> Tensor:
    """The weighted mean cross-entropy, under each segment's matching that makes it least."""
    slots = targets.triplets.shape[2]
    weights = torch.where(targets.triplets[..., 0] > 0, 1.0, none_weight) * targets.mask[..., None]
    # costs[b, s, i, j] is the loss if query i has to predict target j.
    losses = [
        -head.float().log_softmax(dim=-1).gather(-1, wanted[:, :, None].expand(-1, -1, slots, -1))
        for head, wanted in zip(logits, targets.triplets.unbind(-1), strict=True)
    ]
    costs = torch.stack(losses).sum(dim=0) * weights[:, :, None]
    return costs.gather(-1, match(costs)[..., None]).sum() / weights.sum().clamp(min=1e-6)


def count_hits(predicted: Tensor, targets: GraphTargets) -> Tensor:
    """How many triplets are right, predicted and annotated. Repeats count: they carry numbers."""
    guesses, truths = predicted[targets.mask], targets.triplets[targets.mask]

    def equal(others: Tensor) -> Tensor:
        return (guesses[:, :, None] == others[:, None]).all(dim=-1)

    made = guesses[..., 0] > 0
    right = made & (equal(guesses).tril().sum(dim=-1) <= equal(truths).sum(dim=-1))
    return torch.stack([right.sum(), made.sum(), (truths[..., 0] > 0).sum()])
