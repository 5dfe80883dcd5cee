"""One CLIP transformer block, rearranged for inference."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

QUICK_GELU_SLOPE = 1.702


class Block(nn.Module):
    """open_clip's block in two halves, so that tokens can merge between them."""

    def __init__(self, source: Any) -> None:
        super().__init__()
        self.heads: int = source.attn.num_heads
        self.attention_norm = source.ln_1
        self.qkv_weight = source.attn.in_proj_weight
        self.qkv_bias = source.attn.in_proj_bias
        self.out = source.attn.out_proj
        self.mlp_norm = source.ln_2
        self.up = source.mlp.c_fc
        self.down = source.mlp.c_proj
        self.quick = not isinstance(source.mlp.gelu, nn.GELU)

    def attend(
        self, x: Tensor, bias: Tensor | None = None, *, causal: bool = False, first: bool = False
    ) -> tuple[Tensor, Tensor]:
        """`x [B, N, D]` after attention, and the keys `[B, heads, N, D / heads]`.

        `bias [B, 1, 1, N]` is added to the scores. With `first`, only token 0 is carried on.
        """
        qkv = F.linear(self.attention_norm(x), self.qkv_weight, self.qkv_bias)
        q, k, v = qkv.unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        if first:
            x, q = x[:, :1], q[:, :, :1]
        mixed = F.scaled_dot_product_attention(q, k, v, attn_mask=bias, is_causal=causal)
        return self.out(mixed.transpose(1, 2).flatten(2)).add_(x), k

    def feed_forward(self, x: Tensor) -> Tensor:
        """`x [B, N, D]` after the MLP."""
        rows = x.flatten(0, 1)
        normed = self.mlp_norm(rows)
        if not self.quick:
            return x + self.down(F.gelu(self.up(normed))).view_as(x)  # type: ignore[no-any-return]
        # QuickGELU(h) = SiLU(sh) / s. The products take both factors, which leaves one pass in
        # place over the widest tensor where the plain form makes three.
        s = QUICK_GELU_SLOPE
        hidden = torch.addmm(self.up.bias, normed, self.up.weight.T, beta=s, alpha=s)
        F.silu(hidden, inplace=True)
        out = torch.addmm(self.down.bias, hidden, self.down.weight.T, alpha=1 / s)
        return out.add_(rows).view_as(x)
