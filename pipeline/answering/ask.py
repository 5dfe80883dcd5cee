"""Answer free-text questions about one encoded video."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from shrike_avqa.features.encoders.checkpoint import load_clip
from shrike_avqa.features.encoders.text import TextEncoder
from shrike_avqa.features.stored import VideoFeatures
from shrike_avqa.models.batches import Samples
from shrike_avqa.models.inference import Corpus, predict
from shrike_avqa.models.tables import TextTable
from shrike_avqa.pipeline.training.feature_set import video_tables
from shrike_avqa.pipeline.training.networks import TrainedModel

RUNNERS_UP = 3


class Guess(NamedTuple):
    """An answer and the model's probability for it."""

    answer: str
    confidence: float


def encode_asked(
    model: TrainedModel, features: VideoFeatures, questions: Sequence[str]
) -> tuple[Corpus, Samples]:
    """The video and the cleaned questions, as the networks take them."""
    card, device = model.card, model.runtime.device
    clip = load_clip(card.features.vision, card.features.pretrained)
    texts = TextTable(*TextEncoder(clip, device).forward(questions), device)
    tables = video_tables(lambda _: features, len(features.visual), card.recipe, device)
    rows = torch.arange(len(questions))
    return Corpus(*tables, texts), Samples(torch.zeros_like(rows), rows, torch.full_like(rows, -1))


def best_guesses(model: TrainedModel, corpus: Corpus, samples: Samples) -> list[list[Guess]]:
    """For each sample, the answer and then its runners-up."""
    probabilities = predict(model.answerer, model.decoder, corpus, samples, model.runtime)
    best = probabilities.topk(min(1 + RUNNERS_UP, len(model.card.answers)))
    return [
        [Guess(model.card.answers[n], round(p, 4)) for n, p in zip(numbers, shares, strict=True)]
        for numbers, shares in zip(best.indices.tolist(), best.values.tolist(), strict=True)
    ]
