"""Relationship triplet selection (Eq. 5–6), and the pooling of what is chosen."""

import torch
from torch import Tensor, nn

from shrike_avqa.models.attention import FewQueryAttention
from shrike_avqa.models.batches import Triplets
from shrike_avqa.models.settings import ModelSettings


class TripletSelection(nn.Module):
    """Keeps each segment's `top_k` triplets that best fit the question."""

    def __init__(self, settings: ModelSettings, top_k: int) -> None:
        super().__init__()
        self.top_k = top_k
        self.pool = FewQueryAttention(settings)
        self.norm = nn.LayerNorm(settings.width)

    def forward(self, sentence: Tensor, triplets: Triplets) -> tuple[Tensor, Tensor]:
        """The pooled feature `[B, D]`, and W_rel `[B, S, L]` with zeros where not chosen."""
        features = triplets.features
        slots, width = features.shape[2:]
        fit = torch.einsum("bsld,bd->bsl", features, sentence).float() * width**-0.5
        best = fit.topk(min(self.top_k, slots), dim=-1).indices
        chosen = torch.zeros_like(fit, dtype=torch.bool).scatter(-1, best, True)
        chosen = chosen & triplets.mask[..., None]

        # The choice has no gradient, so the scores weigh the chosen; equal scores weigh 1.
        scores = fit.softmax(dim=-1) * chosen
        weighted = features * (slots * scores).to(features.dtype)[..., None]
        pooled = self.pool(sentence[:, None], weighted.flatten(1, 2), chosen.flatten(1))
        return self.norm(pooled[:, 0]), scores
