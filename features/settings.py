"""Settings that decide what a clip and its features are. params.yaml explains each one."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

Precision = Literal["auto", "fp32", "fp16", "bf16"]
Fit = Literal["whole", "crop"]


class Record(BaseModel):
    """A checked, immutable record in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Sampling(Record):
    """Which seconds of a video are kept, and who reads them."""

    decoder: Literal["pyav", "decord"]
    steps: int = Field(ge=1, le=600)
    segments: int = Field(ge=1, le=600)


class FeatureSettings(Record):
    """The encoders that turn a clip into features."""

    vision: str
    pretrained: str
    fit: Fit
    tokens: int = Field(ge=2)
    audio: Literal["vggish", "logmel"]
    vggish_weights: str | None
    precision: Precision
    imported: bool
