"""SHRIKE's equations as they are written, in eager fp32, on a network's `state_dict`.

Nothing here is shared with `models`. Attention is torch's own multi-head attention, each KAN is
a pass of the Cox–de Boor recursion at every step, and each segment is matched by itself.
"""

import math

import torch
from scipy.optimize import linear_sum_assignment
from torch.nn import functional as F


class Plain:
    """The layers that both networks use, under the weights `w`."""

    def __init__(self, weights, heads, dropout=0.0):
        self.w, self.heads, self.p = weights, heads, dropout

    def drop(self, x):
        return F.dropout(x, self.p)

    def linear(self, name, x):
        return F.linear(x, self.w[f"{name}.weight"], self.w[f"{name}.bias"])

    def norm(self, name, x):
        return F.layer_norm(x, x.shape[-1:], self.w[f"{name}.weight"], self.w[f"{name}.bias"])

    def mlp(self, name, x):
        return self.linear(f"{name}.3", self.drop(self.linear(f"{name}.0", x).relu()))

    def attend(self, name, x, memory, mask=None):
        width = x.shape[-1]
        weight = torch.cat([self.w[f"{name}.{part}.weight"] for part in ("query", "key", "value")])
        bias = F.pad(self.w[f"{name}.query.bias"], (0, 2 * width))
        query = x.transpose(0, 1)
        memory = query if memory is x else memory.transpose(0, 1)
        out, _ = F.multi_head_attention_forward(
            query, memory, memory, width, self.heads, weight, bias, None, None, False, self.p,
            self.w[f"{name}.out.weight"], self.w[f"{name}.out.bias"],
            key_padding_mask=None if mask is None else ~mask, need_weights=False,
        )  # fmt: skip
        return out.transpose(0, 1)

    def project(self, videos):
        names = ("visual", "audio", "tokens")
        return [self.linear(f"inputs.{name}", getattr(videos, name).float()) for name in names]

    def fuse(self, x, other, mask, words=None, word_mask=None):
        """One line of Eq. 1–2, or of Eq. 7–8."""
        own = self.attend("fusion.own", x, x, mask)
        total = x + self.drop(own + self.attend("fusion.other", x, other, mask))
        if words is not None:
            total = total + self.drop(self.attend("fusion.words", x, words, word_mask))
        total = self.norm("fusion.mixed_norm", total)
        return self.norm("fusion.norm", total + self.drop(self.mlp("fusion.feed_forward", total)))


class PlainDecoder(Plain):
    def triplet_features(self, videos):
        f_v, f_a, f_p = self.project(videos)
        batch, segments, width = f_v.shape
        fused = [self.fuse(f_v, f_a, videos.mask), self.fuse(f_a, f_v, videos.mask)]
        joined = self.linear("join", torch.cat(fused, dim=-1))
        found = self.attend("look", joined.reshape(-1, 1, width), f_p.flatten(0, 1))  # Eq. 3
        time = self.w["time"][:segments]
        f_av = self.norm("norm", joined + found.reshape(batch, segments, width)) + time

        q = (self.w["queries"][None] + time[:, None]).repeat(batch, 1, 1, 1)
        for layer in sorted({key.split(".")[1] for key in self.w if key.startswith("layers.")}):
            name, x = f"layers.{layer}", q.flatten(0, 1)  # Eq. 4
            x = self.norm(f"{name}.norms.0", x + self.drop(self.attend(f"{name}.among", x, x)))
            x = x.reshape(batch, -1, width)
            looked = self.attend(f"{name}.look", x, f_av, videos.mask)
            x = self.norm(f"{name}.norms.1", x + self.drop(looked))
            x = self.norm(f"{name}.norms.2", x + self.drop(self.mlp(f"{name}.feed_forward", x)))
            q = x.reshape(q.shape)
        return q

    def loss(self, videos, targets, classes, none_weight):
        """Eq. 14–15."""
        hidden = F.gelu(self.linear("head.0", self.triplet_features(videos)))
        heads = [part.log_softmax(-1) for part in self.linear("head.2", hidden).split(classes, -1)]
        matched = torch.zeros_like(targets.triplets)
        with torch.no_grad():
            for b, s in targets.mask.nonzero().tolist():
                wanted = targets.triplets[b, s]
                cost = -sum(head[b, s][:, wanted[:, i]] for i, head in enumerate(heads))
                cost = cost * torch.where(wanted[:, 0] > 0, 1.0, none_weight)
                matched[b, s] = wanted[linear_sum_assignment(cost.cpu())[1]]
        weights = torch.where(matched[..., 0] > 0, 1.0, none_weight) * targets.mask[..., None]
        losses = sum(
            F.nll_loss(head.flatten(0, 2), matched[..., i].flatten(), reduction="none")
            for i, head in enumerate(heads)
        )
        return (losses * weights.flatten()).sum() / weights.sum()


def b_splines(x, intervals=5, degree=3):
    """Every B_k(x), `[..., intervals + degree]`, on a uniform grid over [-1, 1]."""
    knots = torch.arange(-degree, intervals + degree + 1, device=x.device) * (2 / intervals) - 1
    x = x[..., None]
    basis = ((x >= knots[:-1]) & (x < knots[1:])).to(x.dtype)
    for k in range(1, degree + 1):
        rising = (x - knots[: -k - 1]) / (knots[k:-1] - knots[: -k - 1])
        falling = (knots[k + 1 :] - x) / (knots[k + 1 :] - knots[1:-k])
        basis = rising * basis[..., :-1] + falling * basis[..., 1:]
    return basis


def kan_experts(coefficients, x, weights):
    """Eq. 12–13 for `x [B, T, D]` and `weights [B, E, T]`: one KAN after another."""
    total = 0
    for e, expert in enumerate(coefficients.unbind(1)):
        base, spline = expert[:, 0], expert[:, 1:].transpose(1, 2).flatten(1)
        out = F.linear(F.silu(x), base) + F.linear(b_splines(x).flatten(-2), spline)
        total = total + (weights[:, e, :, None] * out).sum(dim=1)
    return total


class PlainAnswerer(Plain):
    def windows(self, name, q_s, guide, mask):
        """Algorithm 1: r[i] · g[i], over the real length."""
        summary = self.attend(f"{name}.look", q_s[:, None], guide, mask)[:, 0]
        routes, offsets, spreads = self.linear(f"{name}.plan", summary).chunk(3, dim=-1)
        count, lengths = routes.shape[1], mask.sum(dim=1, keepdim=True)
        margin = 1 / (2 * count)
        fixed = torch.linspace(margin, 1 - margin, count, device=mask.device)
        mu = (fixed + offsets.tanh() * margin)[..., None].double()
        sigma = (spreads.sigmoid().clamp(min=0.09) / 9)[..., None].double()
        t = ((torch.arange(mask.shape[1], device=mask.device) + 0.5) / lengths)[:, None]
        g = torch.exp(-((t - mu) ** 2) / (2 * sigma**2)) / (sigma * math.sqrt(2 * math.pi))
        g = g * mask[:, None]
        g = (g / g.amax(dim=-1, keepdim=True)).float()
        return routes.softmax(dim=-1)[..., None] * g / lengths[..., None]

    def integrate(self, name, x, weights):
        x, experts = F.layer_norm(x, x.shape[-1:]), f"{name}.experts"
        if f"{experts}.coefficients" in self.w:
            total = kan_experts(self.w[f"{experts}.coefficients"], x, weights)
        else:
            hidden = self.linear(f"{experts}.first", x).relu().chunk(weights.shape[1], dim=-1)
            second, bias = self.w[f"{experts}.second"], self.w[f"{experts}.bias"]
            total = sum(
                (weights[:, e, :, None] * F.linear(h, second[:, e], bias[e])).sum(dim=1)
                for e, h in enumerate(hidden)
            )
        return self.norm(f"{name}.norm", total)

    def select(self, q_s, f_rel, segment_mask, top_k):
        """Eq. 5–6."""
        slots, width = f_rel.shape[2:]
        w_rel = ((f_rel * q_s[:, None, None]).sum(-1) / math.sqrt(width)).softmax(dim=-1)
        scores, best = w_rel.topk(top_k, dim=-1)
        chosen = f_rel.gather(2, best[..., None].expand(-1, -1, -1, width))
        chosen = (chosen * slots * scores[..., None]).flatten(1, 2)
        mask = segment_mask.repeat_interleave(top_k, dim=1)
        pooled = self.attend("selection.pool", q_s[:, None], chosen, mask)[:, 0]
        return self.norm("selection.norm", pooled)

    def logits(self, videos, questions, triplets, top_k):
        f_v, f_a, f_p = self.project(videos)
        q_s = self.linear("sentence", questions.sentence.float())
        q_w = self.linear("words", questions.words.float())
        v_q = self.fuse(f_v, f_a, videos.mask, q_w, questions.mask)  # Eq. 7
        a_q = self.fuse(f_a, f_v, videos.mask, q_w, questions.mask)  # Eq. 8

        f_p = f_p.flatten(0, 1)
        f_p = f_p + self.attend("alignment.among", f_p, f_p)  # Eq. 9
        found = self.attend("alignment.look", torch.stack([v_q, a_q], 2).flatten(0, 1), f_p)
        found = self.norm("alignment.norm", self.mlp("alignment.feed_forward", found))  # Eq. 10
        p_v, p_a = (part.reshape(v_q.shape) for part in found.unbind(1))

        g_v = self.windows("visual_time", q_s, v_q, videos.mask)
        g_a = self.windows("audio_time", q_s, a_q, videos.mask)
        parts = [
            self.integrate("audio_time", a_q, g_a),
            self.integrate("visual_time", v_q + p_v, g_v),
            self.integrate("visual_time", v_q + p_a, g_v),
        ]
        if triplets is not None:
            parts.append(self.select(q_s, *triplets, top_k))
        return self.linear("classifier", self.drop(torch.cat(parts, dim=-1)))
