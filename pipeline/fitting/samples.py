"""Questions as rows of the feature tables: for our trainer, and for a user's `DataLoader`."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, NamedTuple

import torch
from safetensors.torch import load_file
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence
from torch.utils.data import Dataset

from shrike_avqa.errors import InputError
from shrike_avqa.features.stored import Recipe
from shrike_avqa.models.batches import Questions, Samples, Triplets, Videos, in_fp32
from shrike_avqa.models.inference import Corpus
from shrike_avqa.models.settings import Sizes, TextWidths
from shrike_avqa.models.tables import TextTable
from shrike_avqa.pipeline.data.cards import read_decoder_card
from shrike_avqa.pipeline.data.questions import answer_list
from shrike_avqa.pipeline.data.recipe import stored_recipe
from shrike_avqa.pipeline.data.spelling import answer_key
from shrike_avqa.pipeline.data.splits import FEATURES_FILE, read_index, read_split
from shrike_avqa.pipeline.fitting.feature_set import FeatureSet, Located
from shrike_avqa.pipeline.fitting.networks import load_decoder
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.workspace.paths import Workspace


class StoredFeatures:
    """A workspace's video and question features."""

    def __init__(
        self, workspace: Workspace, recipe: Recipe, text_encoder: str, segments: int
    ) -> None:
        self.features = FeatureSet(workspace.made("extract", "features"), recipe)
        index = read_index(workspace)
        if index.encoder != text_encoder:
            raise InputError(
                f"The questions were encoded by {index.encoder}, and this model reads "
                f"{text_encoder}. Run `dvc repro`, so that they are made with the same settings."
            )
        self.splits, self._segments = index.splits, segments
        self._text_rows = {text: row for row, text in enumerate(index.texts)}
        self._texts = load_file(workspace.artifact("questions", FEATURES_FILE))
        self.text_widths = TextWidths(*(self._texts[n].shape[1] for n in ("sentences", "words")))

    def sizes(self, triplet: int, answers: int) -> Sizes:
        """Of what `gather` has given."""
        widths = asdict(self.features.widths) | asdict(self.text_widths)
        return Sizes(**widths, triplet=triplet, answers=answers)

    def gather(
        self, splits: Sequence[Located], answers: Sequence[str], device: torch.device
    ) -> tuple[Corpus, list[Samples]]:
        """One corpus, and each split's samples in it."""
        recordings = sorted({recording for split in splits for recording in split.recordings})
        video_rows = {recording: row for row, recording in enumerate(recordings)}
        classes = {answer_key(answer): number for number, answer in enumerate(answers)}

        def samples(split: Located) -> Samples:
            columns = (
                [video_rows[recording] for recording in split.recordings],
                [self._text_rows[question.question] for question in split.questions],
                [classes.get(answer_key(question.answer), -1) for question in split.questions],
            )
            return Samples(*(torch.tensor(column, dtype=torch.long) for column in columns))

        texts = TextTable(**self._texts, device=device)
        return Corpus(*self.features.tables(recordings, self._segments, device), texts), [
            *map(samples, splits)
        ]


class Batch(NamedTuple):
    """What a network is called with, and what it should answer."""

    videos: Videos
    questions: Questions
    triplets: Triplets | None
    answers: Tensor  # [B], places among the training answers; -100, which losses skip, for others


class QuestionDataset(Dataset[Batch]):
    """A split's `questions` whose videos have features. An item is an fp32 batch of one."""

    def __init__(self, workspace: Workspace, split: str, triplets: bool) -> None:
        index, cpu, silent = read_index(workspace), torch.device("cpu"), Display()
        if split not in index.splits:
            raise InputError(f"There is no split {split!r}. Choose from {', '.join(index.splits)}.")
        card = read_decoder_card(workspace) if triplets else None
        self._decoder = card and load_decoder(card, workspace.artifact("graph_model"), cpu)
        recipe = card.recipe if card else stored_recipe(workspace)
        stored = StoredFeatures(workspace, recipe, index.encoder, card.segments if card else 1)
        train = stored.features.locate(read_split(workspace, "train"), "train", silent)
        located = stored.features.locate(read_split(workspace, split), split, silent)
        self.questions, self.answers = located.questions, answer_list(train.questions)
        self._corpus, (self._samples, _) = stored.gather([located, train], self.answers, cpu)
        self.sizes = stored.sizes(card.model.width if card else 0, len(self.answers))

    def __len__(self) -> int:
        return len(self.questions)

    @torch.no_grad()
    def __getitem__(self, index: int) -> Batch:
        video, text, answer = (column[index, None] for column in self._samples)
        videos, questions = in_fp32(self._corpus.videos(video)), in_fp32(self._corpus.texts(text))
        triplets = self._decoder(self._corpus.segments(video)) if self._decoder else None
        return Batch(videos, questions, triplets, answer.where(answer >= 0, -100))


def collate(items: Sequence[Batch]) -> Batch:
    """Join items, of one data set or of several, and pad them to the longest."""

    def join(records: Sequence[Any]) -> Any:
        columns = ([row for part in parts for row in part] for parts in zip(*records, strict=True))
        return type(records[0])(*(pad_sequence(rows, batch_first=True) for rows in columns))

    videos, questions, triplets, answers = zip(*items, strict=True)
    return Batch(join(videos), join(questions), triplets[0] and join(triplets), torch.cat(answers))
