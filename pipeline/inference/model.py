"""A trained model that answers free-text questions about any video file."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, overload

import torch
from safetensors.numpy import load

from shrike_avqa.annotation.reading.band import Band, read_band
from shrike_avqa.annotation.reading.consulting import Consulted, consult
from shrike_avqa.annotation.settings import AnnotateSettings
from shrike_avqa.errors import InputError
from shrike_avqa.features.encoders.checkpoint import load_clip
from shrike_avqa.features.encoders.text import TextEncoder
from shrike_avqa.features.stored import VideoFeatures
from shrike_avqa.features.video.timeline import ClipInfo
from shrike_avqa.models.batches import Samples
from shrike_avqa.models.inference import Corpus, predict
from shrike_avqa.models.tables import TextTable
from shrike_avqa.pipeline.data.questions import Question, clean_questions
from shrike_avqa.pipeline.data.recipe import recipe_of
from shrike_avqa.pipeline.fitting.feature_set import video_tables
from shrike_avqa.pipeline.fitting.networks import TrainedModel
from shrike_avqa.pipeline.fitting.scope import foreign_question, foreign_video, unlearnt
from shrike_avqa.pipeline.inference.answers import Answer, Guess, answer_of
from shrike_avqa.pipeline.scoring.readings import consult_graphs
from shrike_avqa.pipeline.tasks.annotate import AnnotateTask
from shrike_avqa.pipeline.tasks.extract import ExtractTask
from shrike_avqa.pipeline.tasks.single import annotate_clip, clipped, fill_cache, process_one
from shrike_avqa.pipeline.work.display import Advance, Display
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.settings import RunSettings

RUNNERS_UP = 3


class EncodedVideo(NamedTuple):
    """A video as one model sees it."""

    info: ClipInfo
    clip: bytes
    features: VideoFeatures
    band: Band | None = None  # for a model that reads graphs


Video = str | Path | EncodedVideo


class Model:
    """What `load_model` gives. It loads its encoders when it first needs them, and keeps them."""

    def __init__(
        self,
        trained: TrainedModel,
        run: RunSettings,
        display: Display,
        annotator: AnnotateSettings | None = None,
    ) -> None:
        """`annotator` is the user's own, which says where a language model is served."""
        self.trained, self.card = trained, trained.card
        self._run, self._display, self._own_annotator = run, display, annotator
        self._extract = ExtractTask(run=run, settings=self.card.features, recipe=self.card.recipe)

    @overload
    def ask(self, video: Video, questions: str, guess: bool = False) -> Answer: ...
    @overload
    def ask(self, video: Video, questions: list[str], guess: bool = False) -> list[Answer]: ...
    def ask(self, video: Video, questions: str | list[str], guess: bool = False) -> Any:
        """The answer to one question, or a list of answers to a list. `guess` declines nothing."""
        if isinstance(questions, str):
            return self.ask(video, [questions], guess)[0]
        texts, seen = clean_questions(questions := [*questions]), self._seen(video)
        corpus, samples, found = self.encode(seen, questions)
        answers = []
        for row, (best, *rest) in enumerate(best_guesses(self.trained, corpus, samples, found)):
            evidence = found[row].evidence if found else None
            answer = Answer(questions[row], *best, rest, None, evidence)
            answers.append(
                answer if guess else self._checked(answer, texts[row], seen, found[row:])
            )
        return answers

    def _checked(
        self, answer: Answer, text: str, seen: EncodedVideo, found: Sequence[Consulted]
    ) -> Answer:
        """The answer, unless the video or the question is foreign to the model."""
        scope, exemplars = self.card.scope, self.trained.exemplars
        if scope is None or exemplars is None:
            return answer
        if not (reason := unlearnt(scope, text) or foreign_video(scope, exemplars, seen.features)):
            reason = foreign_question(scope, text)
            # Graphs settle more kinds of question than any data set asks.
            if reason and found and found[0].query:
                return answer_of(answer.question, found[0])
        return Answer(answer.question, None, 0.0, [], reason) if reason else answer

    def prepare(self, videos: Sequence[Path], display: Display) -> dict[Path, str]:
        """Work on many videos at once, to be asked about later. Gives why each that failed did."""
        annotator = self._annotator()
        annotate = AnnotateTask(run=self._run, settings=annotator) if annotator else None
        return fill_cache(videos, self.card.sampling, annotate, self._encoders(), display)

    def watch(self, video: str | Path) -> EncodedVideo:
        """Decode and encode a file with the very tasks that training used, and their cache."""
        video, extract, annotator = Path(video), self._encoders(), self._annotator()
        with clipped(video, self.card.sampling, self._run, self._display) as clip:
            (item,) = extract.clip_items({clip.path: clip.entry}, clip.sampling)
            features = VideoFeatures(**load(process_one(extract, item, video, self._display)))
            band = None
            if annotator:
                band = read_band(annotate_clip(video, clip, annotator, self._run, self._display))
            return EncodedVideo(clip.entry, clip.path.read_bytes(), features, band)

    def encode(
        self, video: Video, questions: Sequence[str]
    ) -> tuple[Corpus, Samples, list[Consulted]]:
        """The video and the questions, as the networks take them."""
        cleaned, device, seen = (
            clean_questions(questions),
            self.trained.runtime.device,
            self._seen(video),
        )
        steps, segments = len(seen.features.visual), self.card.sampling.segments
        tables = video_tables(lambda _: seen.features, steps, segments, device)
        texts, rows = TextTable(*self._text.forward(cleaned), device), torch.arange(len(cleaned))
        found = []
        if seen.band and self.card.annotator:
            instruments = self.card.annotator.vocabulary.instruments
            found = [consult(text, seen.band, instruments) for text in cleaned]
        return Corpus(*tables, texts), Samples(0 * rows, rows, torch.full_like(rows, -1)), found

    def _seen(self, video: Video) -> EncodedVideo:
        return video if isinstance(video, EncodedVideo) else self.watch(video)

    def _encoders(self) -> ExtractTask:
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
        return self._extract

    def _annotator(self) -> AnnotateSettings | None:
        """A model's folder cannot by itself have a video sent anywhere, or any code run."""
        wanted, own = self.card.annotator, self._own_annotator
        if wanted is None or wanted.backend == "zero_shot":
            return wanted and wanted.shareable
        if own is None or own.shareable != wanted:
            raise InputError(
                f"This model reads graphs by the {wanted.backend} annotator. Ask it in a workspace "
                "whose `annotate` settings are those under `annotator` in its model.json."
            )
        return own

    @cached_property
    def _text(self) -> TextEncoder:
        clip = load_clip(self.card.features.vision, self.card.features.pretrained)
        return TextEncoder(clip, self.trained.runtime.device)


def best_guesses(
    model: TrainedModel,
    corpus: Corpus,
    samples: Samples,
    found: Sequence[Consulted],
    advance: Advance = lambda done: None,
) -> list[list[Guess]]:
    """For each sample, the answer and then its runners-up."""
    probabilities = predict(model.answerer, model.decoder, corpus, samples, model.runtime, advance)
    best = model.judge.weigh(probabilities, found).topk(
        min(1 + RUNNERS_UP, len(model.card.answers))
    )
    return [
        [Guess(model.card.answers[n], round(p, 4)) for n, p in zip(numbers, shares, strict=True)]
        for numbers, shares in zip(best.indices.tolist(), best.values.tolist(), strict=True)
    ]


def consulted(
    model: TrainedModel, workspace: Workspace, questions: Sequence[Question]
) -> list[Consulted]:
    """What a workspace's graphs say to each question, if the model reads them."""
    card = model.card
    return (
        consult_graphs(workspace, questions, card.decoder.shuffle)
        if card.annotator and card.decoder
        else []
    )
