"""A folder of feature files, as the tables that the networks read."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from shrike_avqa.errors import InputError
from shrike_avqa.features.stored import Recipe, VideoFeatures, read_features, read_header
from shrike_avqa.features.video.timeline import segment_steps
from shrike_avqa.models.settings import VideoWidths
from shrike_avqa.models.tables import VideoReader
from shrike_avqa.pipeline.data.questions import Question
from shrike_avqa.pipeline.data.videos import Ids, ids_in, read_rejected
from shrike_avqa.pipeline.work.cache import make_key
from shrike_avqa.pipeline.work.display import Display, counted


class Recording(NamedTuple):
    """What a question is about: one video's picture, and the same or another video's sound."""

    picture: str
    sound: str


class Located(NamedTuple):
    """The questions of a split whose videos have features."""

    rows: list[int]  # their places in the split
    questions: list[Question]
    recordings: list[Recording]


class FeatureSet:
    """Every file that is used is checked against `recipe`, so features are never mixed."""

    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self.folder, self.recipe = folder, recipe
        self.ids = Ids(ids_in(folder, ".safetensors"), read_rejected(folder))
        self._keys: dict[str, str] = {}
        self._steps: dict[str, int] = {}
        self._widths: dict[VideoWidths, str] = {}

    def locate(self, questions: Sequence[Question], split: str, display: Display) -> Located:
        """Match questions to videos, and say aloud how many have none."""
        located, lacking = Located([], [], []), []
        for row, question in enumerate(questions):
            typed = question.video_id, question.sound_id or question.video_id
            picture, sound = map(self.ids.find, typed)
            if picture and sound:
                located.rows.append(row)
                located.questions.append(question)
                located.recordings.append(Recording(picture, sound))
            else:
                lacking.append(f"{question.origin}: {self.ids.why_not(typed[bool(picture)])}")
        if lacking and not located.rows and split == "train":
            raise InputError(f"No training question is about a video that is here. {lacking[0]}.")
        if lacking:
            display.say(
                f"{split}: {len(lacking):,} of {counted(len(questions), 'question')} are about "
                f"videos that are missing or were rejected. The first is {lacking[0]}."
            )
        return located

    @property
    def widths(self) -> VideoWidths:
        """Of the files that `tables` has been asked for."""
        return next(iter(self._widths))

    def fingerprint(self, recordings: Iterable[Recording]) -> str:
        """Changes when any of their features do."""
        return make_key([[self._keys[id] for id in recording] for recording in recordings])

    def tables(
        self, recordings: Sequence[Recording], segments: int, device: torch.device
    ) -> tuple[VideoReader, VideoReader]:
        """All steps, and the segments' steps, with a row for each recording."""
        for id in {id for recording in recordings for id in recording} - self._keys.keys():
            self._check(id)
        steps = max(self._steps[recording.picture] for recording in recordings)
        return video_tables(partial(self._read, recordings), steps, segments, device)

    def read(self, id: str) -> VideoFeatures:
        """One video's arrays."""
        return read_features(self._path(id))

    def _check(self, id: str) -> None:
        header, shapes = read_header(self._path(id))
        if differences := header.recipe.differences(self.recipe):
            raise InputError(
                f"The features of {id} were made in another way than this model's: {differences}. "
                "Run `dvc repro`, so that they are made with the same settings."
            )
        self._keys[id] = f"{header.key} {header.precision} {header.device}"
        self._steps[id] = shapes["visual"][0]
        widths = VideoWidths(*(shapes[name][-1] for name in ("visual", "tokens", "audio")))
        self._widths.setdefault(widths, id)
        if len(self._widths) > 1:
            both = " and ".join(f"{name} has {found}" for found, name in self._widths.items())
            raise InputError(f"The features come from different encoders: {both}.")

    def _read(self, recordings: Sequence[Recording], row: int) -> VideoFeatures:
        recording = recordings[row]
        features = self.read(recording.picture)
        if recording.sound == recording.picture:
            return features
        other = self.read(recording.sound)
        steps = np.arange(len(features.audio)) % len(other.audio)  # A shorter sound track loops.
        return features._replace(audio=other.audio[steps], loudness=other.loudness[steps])

    def _path(self, id: str) -> Path:
        return self.folder / f"{id}.safetensors"


def video_tables(
    read: Callable[[int], VideoFeatures], steps: int, segments: int, device: torch.device
) -> tuple[VideoReader, VideoReader]:
    """All steps, and the segments' steps, of the videos that `read` gives, at most `steps` long."""
    kept = partial(_segments_of, read, segments)  # A `DataLoader` may have to pickle it.
    return VideoReader(read, steps, device), VideoReader(kept, min(steps, segments), device)


def _segments_of(read: Callable[[int], VideoFeatures], segments: int, row: int) -> VideoFeatures:
    features = read(row)
    kept = segment_steps(len(features.visual), segments)
    return VideoFeatures(*(array[kept] for array in features))
