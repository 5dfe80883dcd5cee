"""The multi-modal scene-graph decoder (Section 3.2)."""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from shrike_avqa.models.attention import Attention, FewQueryAttention, feed_forward
from shrike_avqa.models.batches import Triplets, Videos
from shrike_avqa.models.fusion import Fusion
from shrike_avqa.models.inputs import VideoInputs
from shrike_avqa.models.settings import GraphSettings, ModelSettings, VideoWidths


@dataclass(frozen=True)
class GraphSizes:
    """How many segments a video has at most, and how many names there are, None aside."""

    segments: int
    objects: int
    predicates: int


class TripletLogits(NamedTuple):
    """One head each, `[B, S, L, classes]`. Class 0 is None."""

    subject: Tensor
    predicate: Tensor
    object: Tensor

    def best(self) -> Tensor:
        """The likeliest triplets `[B, S, L, 3]`; all zeros where any head says None."""
        triplets = torch.stack([head.argmax(dim=-1) for head in self], dim=-1)
        return triplets * triplets.all(dim=-1, keepdim=True)


class DecoderLayer(nn.Module):
    """Eq. 4: self-attention within a segment, cross-attention over all segments."""

    def __init__(self, settings: ModelSettings) -> None:
        super().__init__()
        self.among, self.look = Attention(settings), Attention(settings)
        self.feed_forward = feed_forward(settings, 4 * settings.width)
        self.norms = nn.ModuleList(nn.LayerNorm(settings.width) for _ in range(3))
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, queries: Tensor, memory: Tensor, mask: Tensor) -> Tensor:
        x = queries.flatten(0, 1)
        x = self.norms[0](x + self.dropout(self.among(x, x))).view(len(memory), -1, x.shape[-1])
        x = self.norms[1](x + self.dropout(self.look(x, memory, mask)))
        out: Tensor = self.norms[2](x + self.dropout(self.feed_forward(x)))
        return out.view_as(queries)


class GraphDecoder(nn.Module):
    """Triplet features for each segment. It sees the segments' steps only, and no question."""

    def __init__(
        self, model: ModelSettings, graph: GraphSettings, widths: VideoWidths, sizes: GraphSizes
    ) -> None:
        super().__init__()
        width = model.width
        self.inputs = VideoInputs(model, widths)
        self.fusion = Fusion(model, with_words=False)
        self.join, self.look = nn.Linear(2 * width, width), FewQueryAttention(model)
        self.norm = nn.LayerNorm(width)
        self.queries = nn.Parameter(torch.randn(graph.queries, width))
        self.time = nn.Parameter(torch.randn(sizes.segments, width))
        self.layers = nn.ModuleList(DecoderLayer(model) for _ in range(graph.layers))
        self.classes = (sizes.objects + 1, sizes.predicates + 1, sizes.objects + 1)
        self.head = nn.Sequential(
            nn.Linear(width, width), nn.GELU(), nn.Linear(width, sum(self.classes))
        )

    def forward(self, segments: Videos) -> Triplets:
        streams, patches = self.inputs.streams(segments), self.inputs.patches(segments)
        visual, audio = self.fusion.finish(self.fusion.mix(streams, segments.mask)).unbind(1)

        # Eq. 3. Without the residual, no sound would reach the decoder.
        joined = self.join(torch.cat([visual, audio], dim=-1))
        found = self.look(joined.flatten(0, 1)[:, None], patches.flatten(0, 1))
        # The memory carries the time encoding too, or a query could not find its own segment.
        time = self.time[: joined.shape[1]].to(joined.dtype)
        memory = self.norm(joined + found.view_as(joined)) + time

        x = (self.queries.to(time.dtype) + time[:, None]).expand(len(memory), -1, -1, -1)
        for layer in self.layers:
            x = layer(x, memory, segments.mask)
        return Triplets(x, segments.mask)

    def classify(self, triplets: Triplets) -> TripletLogits:
        """What each triplet feature stands for."""
        return TripletLogits(*self.head(triplets.features).split(self.classes, dim=-1))
