"""Fusion of picture, sound and question (Eq. 1–2 and 7–10)."""

from torch import Tensor, nn

from shrike_avqa.models.attention import Attention, FewQueryAttention, feed_forward
from shrike_avqa.models.settings import ModelSettings


class Fusion(nn.Module):
    """Eq. 1–2, or with words Eq. 7–8. Picture and sound share the weights, as in QA-TIGER.

    Both take and give `streams [B, 2, T, D]`, the picture's and then the sound's. `mix` holds the
    terms that no question changes, so that it can be computed once a video.
    """

    def __init__(self, settings: ModelSettings, with_words: bool) -> None:
        super().__init__()
        self.own, self.other = Attention(settings), Attention(settings)
        self.words = Attention(settings) if with_words else None
        self.feed_forward = feed_forward(settings, settings.width)
        self.mixed_norm, self.norm = nn.LayerNorm(settings.width), nn.LayerNorm(settings.width)
        self.dropout = nn.Dropout(settings.dropout)

    def mix(self, streams: Tensor, mask: Tensor) -> Tensor:
        """F + SA(F) + CA(F | the other stream)."""
        x, other = streams.flatten(0, 1), streams.flip(1).flatten(0, 1)
        mask = mask[:, None].expand(-1, 2, -1).flatten(0, 1)
        attended = self.dropout(self.own(x, x, mask) + self.other(x, other, mask))
        mixed: Tensor = streams + attended.view_as(streams)
        return mixed

    def read(self, streams: Tensor, words: Tensor, mask: Tensor) -> Tensor:
        """CA(F | q_w), for `words [B, W, D]`."""
        assert self.words is not None
        attended: Tensor = self.dropout(self.words(streams.flatten(1, 2), words, mask))
        return attended.view_as(streams)

    def finish(self, summed: Tensor) -> Tensor:
        """The normalisation and feed-forward layer that follow the sum of the terms."""
        x = self.mixed_norm(summed)
        fused: Tensor = self.norm(x + self.dropout(self.feed_forward(x)))
        return fused


class PatchAlignment(nn.Module):
    """Eq. 9–10: each step's picture and sound look at that step's tokens."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.among, self.look = Attention(settings), FewQueryAttention(settings)
        self.feed_forward = feed_forward(settings, max(1, settings.width // 2))
        self.norm = nn.LayerNorm(settings.width)

    def refine(self, patches: Tensor) -> Tensor:
        """Eq. 9, on `[B, T, M, D]`. No question changes it."""
        x = patches.flatten(0, 1)
        refined: Tensor = (x + self.among(x, x)).view_as(patches)
        return refined

    def forward(self, streams: Tensor, refined: Tensor) -> Tensor:
        """Eq. 10: p_v stacked on p_a, `[B, 2, T, D]`."""
        found = self.look(streams.transpose(1, 2).flatten(0, 1), refined.flatten(0, 1))
        aligned: Tensor = self.norm(self.feed_forward(found))
        return aligned.view(len(streams), -1, *aligned.shape[1:]).transpose(1, 2)
