"""Token merging as Bolya et al. describe it (Section 3), for one frame, on open_clip's layers."""

import torch
from torch.nn import functional as F


def merged_tokens(tower, image, schedule):
    """The final tokens of `image [3, H, W]`, and the set of input tokens in each."""
    x = tower._embeds(image[None])[0]
    members = [[index] for index in range(len(x))]
    for block, r in zip(tower.transformer.resblocks, schedule, strict=True):
        sizes = torch.tensor([len(group) for group in members], dtype=x.dtype, device=x.device)
        qkv = F.linear(block.ln_1(x), block.attn.in_proj_weight, block.attn.in_proj_bias)
        q, k, v = qkv.view(len(x), 3, block.attn.num_heads, -1).permute(1, 2, 0, 3)
        attention = (q @ k.mT / q.shape[-1] ** 0.5 + sizes.log()).softmax(dim=-1)
        x = x + block.attn.out_proj((attention @ v).transpose(0, 1).flatten(1))
        if r:
            x, members = _merge(x, k.mean(dim=0), sizes, members, r)
        x = x + block.mlp(block.ln_2(x))
    return tower.ln_post(x), members


def _merge(x, keys, sizes, members, r):
    """Alternate tokens form sets A and B; A's `r` strongest edges into B are merged."""
    keys = keys / keys.norm(dim=-1, keepdim=True)
    strength, partner = (keys[0::2] @ keys[1::2].T).max(dim=1)
    strength[0] = -torch.inf  # the class token
    order = strength.argsort(descending=True).tolist()
    leaving, staying = [2 * a for a in order[:r]], sorted(2 * a for a in order[r:])
    targets = [2 * b + 1 for b in partner[order[:r]].tolist()]

    sums, members = x * sizes[:, None], [list(group) for group in members]
    sums = sums.index_add(0, torch.tensor(targets, device=x.device), sums[leaving])
    for source, target in zip(leaving, targets, strict=True):
        members[target] += members[source]
    kept = staying + list(range(1, len(x), 2))
    counts = torch.tensor([len(members[index]) for index in kept], device=x.device)
    return sums[kept] / counts[:, None], [members[index] for index in kept]
