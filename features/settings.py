"""Settings that decide what a clip and its features are. params.yaml explains each one."""

from typing import Literal

from pydantic import Field

from shrike_avqa.record import Record

Precision = Literal["auto", "fp32", "fp16", "bf16"]
Fit = Literal["whole", "crop"]


class Sampling(Record):
    """Which seconds of a video are kept, and who reads them."""

    decoder: Literal["pyav", "decord"]
    steps: int = Field(ge=1, le=600)
    segments: int = Field(ge=1, le=600)

    @property
    def of_clips(self) -> dict[str, object]:
        """What decides a clip's bytes. Segments only pick among its steps."""
        return {"decoder": self.decoder, "steps": self.steps}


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
