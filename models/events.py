"""Audio-visual event localisation (Section 4.7).

The paper gives no architecture for it. This small one is ours: the fusion of Eq. 1–2, and then a
classifier for each second, which may also see that second's triplet features.
"""

import torch
from torch import Tensor, nn

from shrike_avqa.models.attention import FewQueryAttention
from shrike_avqa.models.batches import Triplets, Videos
from shrike_avqa.models.fusion import Fusion
from shrike_avqa.models.inputs import VideoInputs
from shrike_avqa.models.settings import ModelSettings, VideoWidths


class EventLocaliser(nn.Module):
    """Logits `[B, T, classes]`."""

    def __init__(self, model: ModelSettings, widths: VideoWidths, classes: int) -> None:
        super().__init__()
        self.inputs = VideoInputs(model, widths)
        self.fusion = Fusion(model, with_words=False)
        self.join = nn.Linear(2 * model.width, model.width)
        self.look = FewQueryAttention(model) if model.scene_graph else None
        self.classifier = nn.Sequential(
            nn.LayerNorm(model.width), nn.GELU(), nn.Linear(model.width, classes)
        )

    def forward(self, videos: Videos, triplets: Triplets | None) -> Tensor:
        streams = self.inputs.streams(videos)
        fused = self.fusion.finish(self.fusion.mix(streams, videos.mask))
        x = self.join(torch.cat(fused.unbind(1), dim=-1))
        if self.look is not None and triplets is not None:
            # The segment that each step falls in; in AVE's ten seconds, the step itself.
            steps, segments = (part.mask.sum(dim=1, keepdim=True) for part in (videos, triplets))
            places = torch.arange(x.shape[1], device=x.device)
            own = (((places + 1) * segments - 1) // steps).minimum(segments - 1)
            near = triplets.features[torch.arange(len(x), device=x.device)[:, None], own]
            x = x + self.look(x.flatten(0, 1)[:, None], near.flatten(0, 1)).view_as(x)
        logits: Tensor = self.classifier(x)
        return logits.float()
