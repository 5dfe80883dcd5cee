"""A trained model that answers free-text questions about any video file."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, overload

import torch
from safetensors.numpy import load

from shrike_avqa.errors import InputError
from shrike_avqa.features.encoders.checkpoint import load_clip
from shrike_avqa.features.encoders.text import TextEncoder
from shrike_avqa.features.stored import VideoFeatures
from shrike_avqa.features.video.timeline import ClipInfo
from shrike_avqa.models.batches import Samples
from shrike_avqa.models.inference import Corpus, predict
from shrike_avqa.models.tables import TextTable
from shrike_avqa.pipeline.data.questions import clean_questions
from shrike_avqa.pipeline.data.recipe import recipe_of
from shrike_avqa.pipeline.fitting.feature_set import video_tables
from shrike_avqa.pipeline.fitting.networks import TrainedModel
from shrike_avqa.pipeline.tasks.extract import ExtractTask
from shrike_avqa.pipeline.tasks.single import clipped, process_one
from shrike_avqa.pipeline.work.display import Advance, Display
from shrike_avqa.pipeline.workspace.settings import RunSettings

RUNNERS_UP = 3


class Guess(NamedTuple):
    """An answer and the model's probability for it."""

    answer: str
    confidence: float


class Answer(NamedTuple):
    """What is said to one question."""

    question: str
    answer: str | None
    confidence: float  # the model's probability
    runners_up: list[Guess]
    reason: str | None = None  # why there is no answer


class EncodedVideo(NamedTuple):
    """A video as one model sees it."""

    info: ClipInfo
    clip: bytes
    features: VideoFeatures


class Model:
    """What `load_model` gives. It loads its encoders when it first needs them, and keeps them."""

    def __init__(self, trained: TrainedModel, run: RunSettings, display: Display) -> None:
        self.trained, self.card = trained, trained.card
        self._run, self._display = run, display
        self._extract = ExtractTask(run=run, settings=self.card.features, recipe=self.card.recipe)

    @overload
    def ask(self, video: str | Path | EncodedVideo, questions: str) -> Answer: ...
    @overload
    def ask(self, video: str | Path | EncodedVideo, questions: list[str]) -> list[Answer]: ...
    def ask(self, video: Any, questions: str | list[str]) -> Answer | list[Answer]:
        """The answer to one question, or a list of answers to a list."""
        if isinstance(questions, str):
            return self.ask(video, [questions])[0]
        found = best_guesses(self.trained, *self.encode(video, questions := [*questions]))
        return [Answer(q, *best, rest) for q, (best, *rest) in zip(questions, found, strict=True)]

    def watch(self, video: str | Path) -> EncodedVideo:
        """Decode and encode a file with the very tasks that training used, and their cache."""
        card = self.card
        if card.features.imported:
            raise InputError(
                "This model was trained on imported features, whose encoders are not known, so it "
                "cannot watch a video file. Train one with features.imported set to false."
            )
        if differences := recipe_of(card.features, card.sampling).differences(card.recipe):
            raise InputError(
                f"The encoders here are not those that this model was trained with: {differences}. "
                "Put their weights where `features` in its model.json says."
            )
        with clipped(Path(video), card.sampling, self._run, self._display) as (path, entry):
            (item,) = self._extract.clip_items({path: entry}, card.sampling)
            features = process_one(self._extract, item, Path(video), self._display)
            return EncodedVideo(entry, path.read_bytes(), VideoFeatures(**load(features)))

    def encode(
        self, video: str | Path | EncodedVideo, questions: Sequence[str]
    ) -> tuple[Corpus, Samples]:
        """The video and the questions, as the networks take them."""
        cleaned, device = clean_questions(questions), self.trained.runtime.device
        features = (video if isinstance(video, EncodedVideo) else self.watch(video)).features
        steps, segments = len(features.visual), self.card.sampling.segments
        tables = video_tables(lambda _: features, steps, segments, device)
        texts, rows = TextTable(*self._text.forward(cleaned), device), torch.arange(len(cleaned))
        return Corpus(*tables, texts), Samples(0 * rows, rows, torch.full_like(rows, -1))

    @cached_property
    def _text(self) -> TextEncoder:
        clip = load_clip(self.card.features.vision, self.card.features.pretrained)
        return TextEncoder(clip, self.trained.runtime.device)


def best_guesses(
    model: TrainedModel, corpus: Corpus, samples: Samples, advance: Advance = lambda done: None
) -> list[list[Guess]]:
    """For each sample, the answer and then its runners-up."""
    probabilities = predict(model.answerer, model.decoder, corpus, samples, model.runtime, advance)
    best = probabilities.topk(min(1 + RUNNERS_UP, len(model.card.answers)))
    return [
        [Guess(model.card.answers[n], round(p, 4)) for n, p in zip(numbers, shares, strict=True)]
        for numbers, shares in zip(best.indices.tolist(), best.values.tolist(), strict=True)
    ]
