"""The feature file: one video's arrays, and in its metadata how they were made."""

import json
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError, model_validator
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from shrike_avqa.errors import InputError
from shrike_avqa.features.settings import Fit
from shrike_avqa.record import Record

# One entry holds all the metadata: safetensors writes several in an order that varies by run.
METADATA_ENTRY = "shrike"
VERSION = 1  # Raise it when a change to the encoders changes the features.


class VideoFeatures(NamedTuple):
    """One row a step."""

    visual: NDArray[np.float16]  # [T, C]
    tokens: NDArray[np.float16]  # [T, M, D]
    centres: NDArray[np.float16]  # [T, M, 2]
    areas: NDArray[np.float16]  # [T, M]
    audio: NDArray[np.float16]  # [T, A]
    loudness: NDArray[np.float16]  # [T], in decibels of full scale


class Recipe(Record):
    """What must be the same for two videos' features to be comparable.

    Imported features have `imported` for their encoders, which are not known.
    """

    vision: str
    pretrained: str
    fit: Fit | None
    tokens: int
    audio: str
    audio_weights: str | None  # the digest of a local file; None for the published weights
    steps: int
    version: int = 1  # of the extraction; format 1 has none

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, fields: Any) -> Any:
        is_stored = isinstance(fields, dict)
        return {k: v for k, v in fields.items() if k != "segments"} if is_stored else fields

    def differences(self, other: "Recipe") -> str:
        """Where the two differ, in words; empty if they do not."""
        pairs = ((name, ours, getattr(other, name)) for name, ours in self)
        return ", ".join(f"{name} {a} against {b}" for name, a, b in pairs if a != b)


class FeatureHeader(Record):
    """A feature file's metadata. Precision and device are recorded, but are no mismatch."""

    format_version: Literal[1, 2] = 2
    key: str  # of the work cache
    recipe: Recipe
    precision: str
    device: str


def features_to_bytes(features: VideoFeatures, header: FeatureHeader) -> bytes:
    """The contents of a feature file."""
    return save(features._asdict(), {METADATA_ENTRY: header.model_dump_json()})


def read_header(path: Path) -> tuple[FeatureHeader, dict[str, list[int]]]:
    """A file's metadata and the shape of each array, without reading the arrays."""
    try:
        with safe_open(path, "np") as file:
            header = FeatureHeader.model_validate_json((file.metadata() or {})[METADATA_ENTRY])
            return header, {
                name: file.get_slice(name).get_shape() for name in VideoFeatures._fields
            }
    except (SafetensorError, KeyError, ValidationError) as error:
        raise InputError(
            f"{path} is damaged, or is no feature file that this version can read. "
            "Run `dvc repro extract` to make it again."
        ) from error


def read_features(path: Path) -> VideoFeatures:
    """A file's arrays."""
    with safe_open(path, "np") as file:
        return VideoFeatures(*map(file.get_tensor, VideoFeatures._fields))


def header_of(content: bytes) -> FeatureHeader:
    """The metadata in a sound file's bytes, where safetensors has no call for it."""
    index = json.loads(content[8 : 8 + int.from_bytes(content[:8], "little")])
    return FeatureHeader.model_validate_json(index["__metadata__"][METADATA_ENTRY])
