"""Settings of the networks and their training. params.yaml explains each one.

They are plain dataclasses, so that this package needs only torch and scipy.
"""

import math
import re
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

SHRIKE, PLUS = "shrike", "plus"  # as against a user's own network


@dataclass(frozen=True)
class _Checked:
    __pydantic_config__: ClassVar[dict[str, str]] = {"extra": "forbid"}

    def _positive(self, *names: str) -> None:
        for name in names:
            if not 0 < getattr(self, name) < math.inf:
                raise ValueError(f"{name} must be above zero")


@dataclass(frozen=True)
class ModelSettings(_Checked):
    """What both networks share."""

    width: int
    heads: int
    dropout: float
    scene_graph: bool
    picture: bool
    sound: bool
    token_geometry: bool
    loudness: bool
    standardise: bool

    def __post_init__(self) -> None:
        self._positive("width", "heads")
        if self.width % self.heads:
            raise ValueError(f"width ({self.width}) must be a multiple of heads ({self.heads})")
        if not 0 <= self.dropout < 1:
            raise ValueError("dropout must be at least 0 and below 1")


@dataclass(frozen=True)
class Schedule(_Checked):
    """How a network is fitted."""

    epochs: int
    batch_size: int
    learning_rate: float
    decay: Literal["step", "cosine"]
    decay_every: int
    precision: Literal["auto", "fp32", "bf16"]
    seed: int

    def __post_init__(self) -> None:
        self._positive("epochs", "batch_size", "learning_rate", "decay_every")
        if not 0 <= self.seed < 2**32:
            raise ValueError("seed must be from 0 to 2**32 - 1")


@dataclass(frozen=True)
class GraphSettings(Schedule):
    """Stage 1: the scene-graph decoder."""

    queries: int
    layers: int
    none_weight: float
    shuffle: bool

    def __post_init__(self) -> None:
        super().__post_init__()
        self._positive("queries", "layers", "none_weight")


@dataclass(frozen=True)
class AnswerSettings(Schedule):
    """Stage 2: the answering network."""

    network: str
    arguments: dict[str, Any]
    together: int
    top_k: int
    experts: int
    expert: Literal["kan", "mlp", "wide_mlp"]

    def __post_init__(self) -> None:
        super().__post_init__()
        self._positive("together", "top_k", "experts")
        if self.is_own and not re.fullmatch(r"\w+(\.\w+)*:\w+", self.network):
            raise ValueError(
                "network must be shrike, plus, or a module and its class, as my_nets:MyNet"
            )
        if self.arguments and not self.is_own:
            raise ValueError("arguments are for a network of your own, and ours take none")

    @property
    def is_own(self) -> bool:
        """Whether the network is the user's."""
        return self.network not in (SHRIKE, PLUS)


@dataclass(frozen=True)
class VideoWidths:
    """The widths of a step's features, which the encoders decide."""

    visual: int
    token: int
    audio: int


@dataclass(frozen=True)
class TextWidths:
    """The widths of a question's features."""

    sentence: int
    word: int


@dataclass(frozen=True)
class Sizes(TextWidths, VideoWidths):
    """What a user's network is built from."""

    triplet: int  # the width of a triplet's feature; 0 without a scene graph
    answers: int


def reads_graphs(model: ModelSettings, settings: AnswerSettings) -> bool:
    """Whether answers draw on the annotator's own graphs, which would give a hidden sense away."""
    return settings.network == PLUS and model.scene_graph and model.picture and model.sound
