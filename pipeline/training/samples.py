"""Questions as rows of the feature tables."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from safetensors.torch import load_file

from shrike_avqa.errors import InputError
from shrike_avqa.features.stored import Recipe
from shrike_avqa.models.batches import Samples
from shrike_avqa.models.inference import Corpus
from shrike_avqa.models.settings import TextWidths
from shrike_avqa.models.tables import TextTable
from shrike_avqa.pipeline.data.encoded import FEATURES_FILE, read_index
from shrike_avqa.pipeline.data.questions import Question, answer_key
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.terminal import counted
from shrike_avqa.pipeline.training.feature_set import FeatureSet, Recording
from shrike_avqa.pipeline.workspace.paths import Workspace


class Located(NamedTuple):
    """The questions of a split whose videos have features."""

    rows: list[int]  # their places in the split
    questions: list[Question]
    recordings: list[Recording]


def locate(
    questions: Sequence[Question], features: FeatureSet, split: str, monitor: Monitor
) -> Located:
    """Match questions to videos, and say aloud how many have none."""
    recordings = [features.recording(question) for question in questions]
    rows = [row for row, recording in enumerate(recordings) if recording]
    if len(rows) < len(questions):
        first = features.why_not(questions[recordings.index(None)])
        if not rows and split == "train":
            raise InputError(f"No training question is about a video that is here. {first}.")
        monitor.say(
            f"{split}: {len(questions) - len(rows):,} of {counted(len(questions), 'question')} are "
            f"about videos that are missing or were rejected. The first is {first}."
        )
    return Located(rows, [questions[row] for row in rows], [r for r in recordings if r])


class Material:
    """A workspace's video and question features."""

    def __init__(self, workspace: Workspace, recipe: Recipe, text_encoder: str) -> None:
        self.features = FeatureSet(workspace.made("extract", "features"), recipe)
        index = read_index(workspace)
        if index.encoder != text_encoder:
            raise InputError(
                f"The questions were encoded by {index.encoder}, and this model reads "
                f"{text_encoder}. Run `dvc repro`, so that they are made with the same settings."
            )
        self.splits = index.splits
        self._text_rows = {text: row for row, text in enumerate(index.texts)}
        self._texts = load_file(workspace.artifact("questions", FEATURES_FILE))
        self.text_widths = TextWidths(*(self._texts[n].shape[1] for n in ("sentences", "words")))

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
        return Corpus(*self.features.tables(recordings, device), texts), [*map(samples, splits)]
