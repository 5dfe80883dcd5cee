"""Experts that are pooled over time before their last weights are applied (Eq. 12–13).

An expert is linear in its last layer's input h, so
Σ_t g_e(t) · W_e h(x_t) = W_e Σ_t g_e(t) · h(x_t): one product a sample, where the equation as
written has one a step.

Each kind takes `x [B, P, T, D]`, P streams that share the experts, and `weights [B, E, T]`.
It gives Σ_e Σ_t weights · expert_e(x), `[B, P, D]`.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shrike_avqa.models.splines import TERMS, pooled_terms


class KanExperts(nn.Module):
    """One D → D Kolmogorov–Arnold layer each. They all share the basis values."""

    def __init__(self, width: int, experts: int) -> None:
        super().__init__()
        coefficients = torch.empty(width, experts, TERMS, width).uniform_(-1, 1) * width**-0.5
        coefficients[:, :, 1:] *= 0.1  # Begin close to a SiLU layer, as KANs do.
        self.coefficients = nn.Parameter(coefficients)  # [out, E, term, in]

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        pooled = pooled_terms(x, weights).flatten(2).float()
        # So few rows meet so many weights that casting those would take longer than the product.
        with torch.autocast(x.device.type, enabled=False):
            return F.linear(pooled, self.coefficients.flatten(1))


class MlpExperts(nn.Module):
    """One two-layer perceptron each: what the KANs are measured against."""

    def __init__(self, width: int, experts: int, hidden: int) -> None:
        super().__init__()
        self.first = nn.Linear(width, experts * hidden)
        self.second = nn.Parameter(
            torch.empty(width, experts, hidden).uniform_(-1, 1) * hidden**-0.5
        )
        self.bias = nn.Parameter(torch.zeros(experts, width))

    def forward(self, x: Tensor, weights: Tensor) -> Tensor:
        hidden = self.first(x).relu().unflatten(-1, self.second.shape[1:])
        pooled = torch.einsum("bet,bpteh->bpeh", weights, hidden)
        biases = weights.sum(dim=-1) @ self.bias
        return F.linear(pooled.flatten(-2), self.second.flatten(1)) + biases[:, None]


def make_experts(kind: str, width: int, experts: int) -> nn.Module:
    """`mlp` has QA-TIGER's size; `wide_mlp` has as many weights as `kan`."""
    if kind == "kan":
        return KanExperts(width, experts)
    return MlpExperts(width, experts, max(1, width * (TERMS if kind == "wide_mlp" else 1) // 2))
