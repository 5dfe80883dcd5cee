"""model.json: all that a trained model's folder says of itself."""

from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

from pydantic import field_validator, model_validator

from shrike_avqa.annotation.schema import AnnotatorInfo
from shrike_avqa.annotation.settings import AnnotateSettings
from shrike_avqa.errors import InputError
from shrike_avqa.features.settings import FeatureSettings, Sampling
from shrike_avqa.features.stored import Recipe
from shrike_avqa.models.settings import (
    SHRIKE,
    AnswerSettings,
    GraphSettings,
    ModelSettings,
    Sizes,
    TextWidths,
    VideoWidths,
)
from shrike_avqa.pipeline.data.videos import files_at
from shrike_avqa.pipeline.work.cache import WorkCache, make_key
from shrike_avqa.pipeline.workspace.code import code_digest
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import Record, read_record

CARD_FILE = "model.json"
DECODER_FILE, ANSWERER_FILE = "decoder.safetensors", "answerer.safetensors"
ARBITER_FILE, EXEMPLARS_FILE = "arbiter.safetensors", "exemplars.safetensors"


class TrainingRun(Record):
    """How a network was fitted. Precision and device are a record, and no requirement."""

    history: list[dict[str, float]]  # an entry an epoch
    best_epoch: int  # counted from 0; these are the weights that were kept
    samples: int
    precision: str
    device: str


class DecoderCard(Record):
    """A scene-graph decoder. Name `i` of each list is class `i + 1`."""

    model: ModelSettings
    settings: GraphSettings
    widths: VideoWidths
    recipe: Recipe
    segments: int
    objects: tuple[str, ...]
    predicates: tuple[str, ...]
    annotators: list[AnnotatorInfo]
    corrected_segments: int
    cut_triplets: int  # that did not fit the queries
    run: TrainingRun

    @model_validator(mode="before")
    @classmethod
    def _from_format_1(cls, fields: Any) -> Any:
        with suppress(KeyError, TypeError):
            return fields | {"segments": fields["recipe"]["segments"]}
        return fields

    @property
    def shuffle(self) -> int | None:
        """The seed by which each video was given another's graphs, in that control."""
        return self.settings.seed if self.settings.shuffle else None


class GraphModelCard(Record):
    """graph_model/. It has no decoder when `model.scene_graph` is false."""

    format_version: Literal[1, 2] = 2
    decoder: DecoderCard | None


class Pooling(Record):
    """The weights of the logits, as fitted to the validation split."""

    alone: float = 1.0  # the network's, where the graphs are not read
    with_graphs: tuple[float, ...] = (1.0, 0.0, 0.0)  # the network's, the evidence's, the prior's
    forms: tuple[str, ...] = ()  # of question, that the arbiter knows


class Scope(Record):
    """What the training data was like."""

    instruments: tuple[str, ...]
    signals: list[str]  # what its questions and answers speak of
    forms: list[str]
    new_words: int  # in a question that is still of its kind
    distance: float  # to the nearest exemplar, of a video that is still of its kind


class AnswerModelCard(Record):
    """answer_model/, which is enough to answer a question about a video file."""

    format_version: Literal[1, 2] = 2
    model: ModelSettings
    settings: AnswerSettings
    widths: VideoWidths
    text_widths: TextWidths
    answers: list[str]
    sampling: Sampling
    features: FeatureSettings
    recipe: Recipe
    text_encoder: str
    decoder: DecoderCard | None
    run: TrainingRun
    network_code: str | None = None  # the digest of a user's own network
    annotator: AnnotateSettings | None = None  # which `ask` runs on each video; null for none
    pooling: Pooling = Pooling()
    scope: Scope | None = None

    @field_validator("settings", mode="before")
    @classmethod
    def _from_format_1(cls, fields: Any) -> Any:
        then = {"network": SHRIKE, "arguments": {}, "together": 1}
        return then | fields if isinstance(fields, dict) else fields

    @property
    def sizes(self) -> Sizes:
        """What the network was built from."""
        widths, triplet = asdict(self.widths) | asdict(self.text_widths), self.model.width
        return Sizes(**widths, triplet=triplet if self.decoder else 0, answers=len(self.answers))

    @property
    def provenance(self) -> dict[str, str]:
        """The models that made a result, in words."""
        annotators = self.decoder.annotators if self.decoder else []
        sources = [by.title for by in annotators]
        if self.decoder and self.decoder.corrected_segments:
            sources.append(f"{self.decoder.corrected_segments:,} corrected segments")
        return {
            **({"network": self.settings.network} if self.settings.network != SHRIKE else {}),
            "vision": self.recipe.vision,
            "audio": self.recipe.audio,
            "text": self.text_encoder,
            "scene graphs": " and ".join(sources) or "none",
        }


def read_answer_card(folder: Path) -> AnswerModelCard:
    """The card in a trained model's folder."""
    if not (folder / ANSWERER_FILE).is_file():
        raise InputError(
            f"{folder} holds no trained model. Run `dvc repro train_answer` in a workspace, and "
            "use its artifacts/answer_model."
        )
    return read_record(AnswerModelCard, folder / CARD_FILE)


def read_decoder_card(workspace: Workspace) -> DecoderCard:
    """The card of the workspace's scene-graph decoder."""
    path = workspace.made("train_graph", "graph_model", CARD_FILE)
    if (card := read_record(GraphModelCard, path).decoder) is None:
        raise InputError("There is no decoder. With model.scene_graph true, run `dvc repro`.")
    return card


class Timing(Record):
    """How long a stage took on this machine, and how many of each unit it worked on."""

    seconds: float
    finished: dict[str, int]


def network_code(workspace: Workspace) -> str | None:
    """The digest of a user's own network, with the files that they added to its stage."""
    if not (settings := workspace.settings.train_answer).is_own:
        return None
    code = code_digest(settings.network.partition(":")[0], workspace.code_folders, ours=False)
    paths = (workspace.root / name for name in workspace.stages["train_answer"].added)
    files = [file for path in paths for file in files_at(path)]
    return make_key(
        code,
        [WorkCache.default().digest(file) for file in files if "__pycache__" not in file.parts],
    )
