"""Settings that decide which model annotates, and how. params.yaml explains each one."""

from typing import Literal

from pydantic import Field

from features.settings import Record


class AnnotateSettings(Record):
    """The annotator and what it is asked."""

    backend: Literal["minicpm", "transformers", "server", "zero_shot"]
    model: str | None
    revision: str | None
    sound: bool
    prompt: str | None
    instruments: tuple[str, ...] | None
    max_triplets: int = Field(ge=1, le=64)
    url: str
    constraint: Literal["auto", "vllm", "llama_cpp", "none"]
    server_command: str | None
