"""A small network to start from. docs/python.md says how to train it."""

import torch
from torch import Tensor, nn

from shrike_avqa import Questions, Sizes, Triplets, Videos


class MyNet(nn.Module):
    """The question attends to each second's picture and sound, and to any triplets."""

    def __init__(self, sizes: Sizes, width: int = 128) -> None:
        super().__init__()
        both = sizes.visual + sizes.audio
        self.second = nn.Sequential(nn.LayerNorm(both), nn.Linear(both, width), nn.GELU())
        self.triplet = nn.Linear(sizes.triplet, width) if sizes.triplet else None
        self.question = nn.Linear(sizes.sentence, width)
        self.look = nn.MultiheadAttention(width, 4, batch_first=True)
        self.classifier = nn.Linear(2 * width, sizes.answers)

    def forward(self, videos: Videos, questions: Questions, triplets: Triplets | None) -> Tensor:
        memory, real = self.second(torch.cat([videos.visual, videos.audio], -1)), videos.mask
        if self.triplet and triplets:
            memory = torch.cat([memory, self.triplet(triplets.features.mean(2))], 1)
            real = torch.cat([real, triplets.mask], 1)
        query = self.question(questions.sentence)[:, None]
        found = self.look(query, memory, memory, key_padding_mask=~real)[0]
        logits: Tensor = self.classifier(torch.cat([query + found, query * found], -1))
        return logits[:, 0]
