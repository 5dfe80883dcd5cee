"""A KAN layer's basis functions, summed over time."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

INTERVALS = 5  # of the grid on [-1, 1]
DEGREE = 3
TERMS = 1 + INTERVALS + DEGREE  # the SiLU base term, and the B-splines
CELLS = INTERVALS + 2 * DEGREE  # of the grid, which goes on beyond [-1, 1] as the splines do

# In cell c only four splines are not zero, and they are written to rows c to c + 3. The first and
# last three rows are of splines that the layer does not have; SiLU takes the place of one.
ROWS = CELLS + DEGREE
KEPT = slice(DEGREE - 1, DEGREE - 1 + TERMS)


def pooled_terms(x: Tensor, weights: Tensor) -> Tensor:
    """Σ_t weights[e, t] · (SiLU(x_t), B_1(x_t), …), as `[B, P, E, TERMS, D]`.

    `x` is `[B, P, T, D]` and `weights` is `[B, E, T]`.
    """
    kind = x.device.type
    dtype = torch.get_autocast_dtype(kind) if torch.is_autocast_enabled(kind) else x.dtype
    with torch.autocast(kind, enabled=False):
        pooled: Tensor = _PooledTerms.apply(x.float(), weights.to(dtype)[:, None])
    return pooled


class _PooledTerms(torch.autograd.Function):
    """On a uniform grid, those four splines are four fixed cubics of the place within the cell.

    The backward pass is written out, because autograd would keep and revisit a dozen tensors of
    the size of the whole basis.
    """

    @staticmethod
    def forward(context: Any, x: Tensor, weights: Tensor) -> Tensor:
        # At both ends of the grid every spline and its slope is zero, so clamping changes nothing.
        place = (x * (INTERVALS / 2)).add_(CELLS / 2).nan_to_num_().clamp_(0, CELLS - 1e-6)
        cell, f = place.long()[..., None, :], place.frac_()
        g = 1 - f
        f2, g2 = f * f, g * g
        cubics = (
            (g2 * g).div_(6),
            (f * 0.5).sub_(1).mul_(f2).add_(2 / 3),
            (g * 0.5).sub_(1).mul_(g2).add_(2 / 3),
            (f2 * f).div_(6),
        )
        rows = weights.new_zeros(*x.shape[:-1], ROWS, x.shape[-1])
        for shift, cubic in enumerate(cubics):
            rows[..., shift:, :].scatter_(-2, cell, cubic.to(rows.dtype)[..., None, :])
        rows[..., KEPT.start, :] = F.silu(x)
        rows = rows.flatten(-2)
        context.save_for_backward(x, weights, rows, cell, f)
        return torch.unflatten(weights @ rows, -1, (ROWS, -1))[..., KEPT, :]

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor]:
        x, weights, rows, cell, f = context.saved_tensors
        pooled = F.pad(gradients[0], (0, 0, KEPT.start, ROWS - KEPT.stop)).flatten(-2)
        to_weights = (pooled @ rows.mT).sum(dim=1, keepdim=True)

        to_rows = (weights.mT @ pooled).unflatten(-1, (ROWS, -1))
        to_x = torch.ops.aten.silu_backward(to_rows[..., KEPT.start, :].float(), x)
        to_rows[..., KEPT.start, :] = 0
        a, b, c, d = (to_rows[..., k:, :].gather(-2, cell)[..., 0, :].float() for k in range(4))
        # A cubic spline's slope is a quadratic one, over the differences of its coefficients.
        late, middle, early = d.sub_(c), c.sub_(b), b.sub_(a)
        start, end = early.lerp_(middle, 0.5), late.lerp_(middle, 0.5)
        slope = start.lerp_(middle, f).lerp_(middle.lerp_(end, f), f)
        return to_x.add_(slope, alpha=INTERVALS / 2), to_weights
