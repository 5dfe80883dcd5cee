"""Token merging (Bolya et al., ICLR 2023), keeping track of what each token covers."""

import torch
from torch import Tensor
from torch.nn import functional as F

from shrike_avqa.errors import InputError


def merge_schedule(tokens: int, target: int, layers: int) -> list[int]:
    """How many tokens each layer merges away: the least constant rate that reaches `target`.

    ViT-L/14 goes from 257 to 14 by 11 a layer for 22 layers, and then 1.
    """
    for rate in range(tokens):
        schedule, left = [], tokens
        for _ in range(layers):
            # Half of the tokens merge into the other half, and the class token never does.
            schedule.append(max(0, min(rate, left - target, (left - 1) // 2)))
            left -= schedule[-1]
        if left == target:
            return schedule
    raise InputError(
        f"This encoder's {layers} layers cannot merge its {tokens} tokens into {target}. "
        "Change features.tokens."
    )


def merge_matrix(keys: Tensor, sizes: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Bipartite soft matching, as a matrix that averages `N` tokens into `N - count`.

    `keys [B, N, C]` measure likeness and `sizes [B, N]` count the patches in each token. Returns
    the matrix `[B, N - count, N]` and the new sizes. Token 0, the class token, stays first and
    alone. A product, unlike a scatter, gives the same bits on every run on a GPU.
    """
    batch, tokens = sizes.shape
    keys = F.normalize(keys.float(), dim=-1)
    likeness = keys[:, ::2] @ keys[:, 1::2].mT
    likeness[:, 0] = -torch.inf
    best, partner = likeness.max(dim=-1)
    chosen = best.topk(count, dim=-1).indices
    stays = torch.ones_like(best, dtype=torch.bool).scatter_(1, chosen, False)

    # The even tokens that stay come first, in their order, and then all the odd ones.
    kept = best.shape[1] - count
    places = torch.arange(tokens - count, device=keys.device)
    destination = partner.new_empty(batch, tokens)
    destination[:, ::2] = torch.where(stays, stays.cumsum(1) - 1, kept + partner)
    destination[:, 1::2] = places[kept:]

    matrix = sizes.new_zeros(batch, tokens - count, tokens)
    matrix.scatter_(1, destination[:, None], sizes[:, None])
    merged_sizes = matrix.sum(dim=-1)
    return matrix.div_(merged_sizes[..., None]), merged_sizes
