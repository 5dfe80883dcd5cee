"""The paper's SA and CA, and the feed-forward layer that goes with them."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shrike_avqa.models.settings import ModelSettings


class Attention(nn.Module):
    """Multi-head attention of `x [B, Q, D]` to `memory [B, K, D]`, where `mask [B, K]` is true.

    Keys and values have no bias: the softmax cancels the one, and `out`'s bias repeats the other.
    """

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        width = settings.width
        self.heads, self.dropout = settings.heads, settings.dropout
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width, bias=False)
        self.value = nn.Linear(width, width, bias=False)
        self.out = nn.Linear(width, width)
        for layer in (self.query, self.key, self.value):
            nn.init.xavier_uniform_(layer.weight, gain=0.5**0.5)

    def forward(self, x: Tensor, memory: Tensor, mask: Tensor | None = None) -> Tensor:
        q, k, v = (
            projected.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for projected in (self.query(x), self.key(memory), self.value(memory))
        )
        visible = None if mask is None else mask[:, None, None]
        if x.device.type == "cpu" and self.training:
            # The CPU has no fused attention with dropout, and its stand-in falls back to fp32.
            mixed = self._weights(q @ k.mT, visible) @ v
        else:
            mixed = F.scaled_dot_product_attention(q, k, v, visible, self.dropout * self.training)
        out: Tensor = self.out(mixed.transpose(1, 2).flatten(2))
        return out

    def _weights(self, scores: Tensor, visible: Tensor | None) -> Tensor:
        scores = scores * (self.out.in_features / self.heads) ** -0.5
        if visible is not None:
            scores = torch.where(visible, scores, -torch.inf)
        return F.dropout(scores.softmax(dim=-1), self.dropout, self.training)


class FewQueryAttention(Attention):
    """The same function, for one or two queries and many keys.

    q·(W_k m) is (W_kᵀ q)·m, and Σ a W_v m is W_v Σ a m. So both projections are applied once a
    query and the memory is never projected.
    """

    def forward(self, x: Tensor, memory: Tensor, mask: Tensor | None = None) -> Tensor:
        key, value = (part.weight.unflatten(0, (self.heads, -1)) for part in (self.key, self.value))
        q = self.query(x).unflatten(-1, (self.heads, -1))
        probes = torch.einsum("bqhc,hcd->bqhd", q, key).flatten(1, 2)
        weights = self._weights(probes @ memory.mT, None if mask is None else mask[:, None])
        means = (weights @ memory).unflatten(1, (-1, self.heads))
        out: Tensor = self.out(torch.einsum("bqhd,hcd->bqhc", means, value).flatten(2))
        return out


def feed_forward(settings: ModelSettings, hidden: int) -> nn.Sequential:
    """Two layers, from the model's width through `hidden` and back."""
    return nn.Sequential(
        nn.Linear(settings.width, hidden),
        nn.ReLU(),
        nn.Dropout(settings.dropout),
        nn.Linear(hidden, settings.width),
    )
