"""Temporal integration with Gaussian experts (Eq. 11 and 13, Algorithm 1)."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from shrike_avqa.models.attention import FewQueryAttention
from shrike_avqa.models.experts import make_experts
from shrike_avqa.models.settings import AnswerSettings, ModelSettings

# QA-TIGER's floor and scale for a window's width. A bare sigmoid makes all windows alike.
NARROWEST, WIDTH_SCALE = 0.09, 1 / 9


def gaussian_windows(offsets: Tensor, spreads: Tensor, mask: Tensor) -> Tensor:
    """g `[B, E, T]` from raw `[B, E]` outputs: each peaks at 1 and is 0 on padding."""
    experts = offsets.shape[1]
    centres = (torch.arange(experts, device=mask.device) + 0.5 + offsets.tanh() / 2) / experts
    widths = spreads.sigmoid().clamp(min=NARROWEST) * WIDTH_SCALE
    # The middle of each step, as a share of the video's real length.
    times = (torch.arange(mask.shape[1], device=mask.device) + 0.5) / mask.sum(1, keepdim=True)
    logs = -0.5 * ((times[:, None] - centres[..., None]) / widths[..., None]) ** 2
    logs = torch.where(mask[:, None], logs, -torch.inf)
    return (logs - logs.amax(dim=-1, keepdim=True)).exp()


class TemporalIntegration(nn.Module):
    """The question picks when to look, and with which experts."""

    def __init__(self, model: ModelSettings, answer: AnswerSettings) -> None:
        super().__init__()
        self.look = FewQueryAttention(model)
        self.plan = nn.Linear(model.width, 3 * answer.experts)
        self.experts = make_experts(answer.expert, model.width, answer.experts)
        self.norm = nn.LayerNorm(model.width)

    def forward(
        self, sentence: Tensor, guide: Tensor, streams: Tensor, mask: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Sums `streams [B, P, T, D]` over time to `[B, P, D]`, and gives r·g `[B, E, T]`.

        `guide [B, T, D]` is v_q or a_q, from which the windows and the routing are made.
        """
        summary = self.look(sentence[:, None], guide, mask)[:, 0]
        routes, offsets, spreads = self.plan(summary).float().chunk(3, dim=-1)
        windows = routes.softmax(dim=-1)[..., None] * gaussian_windows(offsets, spreads, mask)
        per_step = (windows / mask.sum(dim=1)[:, None, None]).to(streams.dtype)
        return self.norm(self.experts(F.layer_norm(streams, streams.shape[-1:]), per_step)), windows
