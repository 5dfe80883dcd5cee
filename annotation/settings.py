"""Settings that decide which model annotates, and how. params.yaml explains each one."""

import shlex
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, HttpUrl, ValidationError, field_validator

from shrike_avqa.annotation.vocabulary import INSTRUMENTS, Vocabulary, normal_name
from shrike_avqa.record import Record

KEY_VARIABLE = "SHRIKE_API_KEY"


class AnnotateSettings(Record):
    """The annotator and what it is asked."""

    backend: Literal["minicpm", "transformers", "server", "zero_shot"]
    model: str | None
    revision: str | None
    detector: str | None
    steps: Literal["auto", "segments", "all"]
    sound: bool
    prompt: str | None
    instruments: tuple[str, ...] | None
    max_triplets: int = Field(ge=1, le=64)
    url: str
    constraint: Literal["auto", "vllm", "llama_cpp", "none"]
    server_command: str | None

    @property
    def vocabulary(self) -> Vocabulary:
        """The user's instruments, or else MUSIC-AVQA's."""
        return Vocabulary(self.instruments or INSTRUMENTS)

    @property
    def every_step(self) -> bool:
        """Whether all of a clip's steps get a graph, and not its segments alone."""
        return self.steps == "all" or (self.steps == "auto" and self.backend == "zero_shot")

    @property
    def shareable(self) -> Self:
        """For a model's folder: local models by their whole paths, and nothing of the server."""
        named = {name: getattr(self, name) for name in ("model", "detector")}
        paths = {name: Path(given).expanduser() for name, given in named.items() if given}
        whole = {name: str(path.absolute()) for name, path in paths.items() if path.is_dir()}
        return self.model_copy(update=whole | {"url": "http://127.0.0.1", "server_command": None})

    @field_validator("instruments")
    @classmethod
    def _normalise_instruments(cls, names: tuple[str, ...] | None) -> tuple[str, ...] | None:
        return None if names is None else Vocabulary(tuple(map(normal_name, names))).instruments

    @field_validator("model", "revision", "detector", "prompt", "server_command")
    @classmethod
    def _refuse_blank(cls, text: str | None) -> str | None:
        if text is not None and not text.strip():
            raise ValueError("is blank; write null for the default")
        return text

    @field_validator("server_command")
    @classmethod
    def _check_quoting(cls, command: str | None) -> str | None:
        shlex.split(command or "")
        return command

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str) -> str:
        try:
            parsed = HttpUrl(url)
        except ValidationError:
            raise ValueError("must be an address such as http://127.0.0.1:8000/v1") from None
        if parsed.username or parsed.password:
            raise ValueError(f"is saved with each run, so put the secret in {KEY_VARIABLE}")
        return url
