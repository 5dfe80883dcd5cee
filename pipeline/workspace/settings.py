"""params.yaml as one checked object."""

import dataclasses
import difflib
import typing
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, ValidationError, model_validator
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from shrike_avqa.annotation.settings import AnnotateSettings
from shrike_avqa.errors import InputError
from shrike_avqa.features.settings import FeatureSettings, Sampling
from shrike_avqa.models.settings import AnswerSettings, GraphSettings, ModelSettings
from shrike_avqa.pipeline.workspace.code import PACKAGE
from shrike_avqa.record import Record

# A wheel carries copies of the checkout's files; an editable install uses the checkout's own.
TEMPLATE = PACKAGE / "packaged" if (PACKAGE / "packaged").is_dir() else PACKAGE.parents[1]

SplitName = Annotated[str, Field(pattern=r"^[\w-]+$")]


class DataSettings(Record):
    """Where the user's files are."""

    videos: str
    questions: str
    train: str
    val: str | None
    tests: dict[SplitName, str]
    split: Literal["files", "video"]
    features: str

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if self.tests.keys() & {"train", "val"}:
            raise ValueError("a test set cannot be called train or val")
        return self


class ClipSettings(Sampling):
    """The sampling, and how many videos may fail."""

    max_rejected: float = Field(ge=0, le=1)

    @property
    def sampling(self) -> Sampling:
        """The part that decides what a clip holds."""
        return Sampling.model_validate(self.model_dump(exclude={"max_rejected"}))


class RunSettings(Record):
    """How work is done. Nothing here is part of a cache key or a stage's dependencies."""

    device: str = Field(pattern=r"^(auto|cpu|mps|cuda(:\d+)?)$")
    workers: Literal["auto"] | PositiveInt
    cluster: str | None
    frame_batch: Literal["auto"] | PositiveInt
    request_batch: PositiveInt
    request_timeout: float = Field(gt=0)
    decode_timeout: float = Field(gt=0)
    compile: Literal["auto"] | bool


class Settings(Record):
    """All of params.yaml."""

    data: DataSettings
    clip: ClipSettings
    annotate: AnnotateSettings
    features: FeatureSettings
    model: ModelSettings
    train_graph: GraphSettings
    train_answer: AnswerSettings
    run: RunSettings

    @model_validator(mode="after")
    def _check_imported(self) -> Self:
        if self.features.imported and (self.model.token_geometry or self.model.loudness):
            raise ValueError(
                "imported features hold no token geometry and no loudness, so "
                "model.token_geometry and model.loudness must be false"
            )
        return self


def read_yaml(source: Path | str, origin: str) -> Any:
    """A YAML file or text, with its comments kept for writing back."""
    try:
        return YAML().load(source)
    except YAMLError as error:
        raise InputError(f"{origin} is not valid YAML: {error}") from error


def write_yaml(document: Any, path: Path) -> None:
    """Replace a file in one step, in the style of the packaged ones."""
    writer, partial = YAML(), path.with_suffix(".partial")
    writer.width = 200
    writer.indent(sequence=4, offset=2)
    writer.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    writer.dump(document, partial)
    partial.replace(path)


def parse_assignments(assignments: list[str]) -> dict[str, Any]:
    """`KEY=VALUE` texts as a mapping. A value is read as YAML, as it would be in params.yaml."""
    changes = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"{assignment!r} is not KEY=VALUE, such as train_answer.epochs=5.")
        changes[key.strip()] = read_yaml(value, f"The value of {key}")
    return changes


def apply_changes(document: Any, changes: Mapping[str, Any]) -> None:
    """Set dotted keys in a params.yaml document."""
    for key, value in changes.items():
        *parents, last = key.split(".")
        if ".".join(key.split(".")[:2]) not in _kinds():
            raise InputError(_unknown(key))
        section = document
        for parent in parents:
            section = section.setdefault(parent, {})
            if not isinstance(section, dict):
                raise InputError(f"{key} is not a setting: {parent} has no parts.")
        section[last] = value


def check_settings(document: Any, origin: str) -> Settings:
    """The settings in a document. Keys that it leaves out take the packaged defaults."""
    if not isinstance(document, dict):
        raise InputError(f"{origin} must hold sections such as `clip:` and `annotate:`.")
    defaults = YAML(typ="safe").load(TEMPLATE / "params.yaml")
    merged = dict(defaults)
    for name, section in document.items():
        if isinstance(section, dict):
            given = {key: _as_choice(f"{name}.{key}", value) for key, value in section.items()}
            section = defaults.get(name, {}) | given
        merged[name] = defaults.get(name) if section is None else section
    try:
        return Settings.model_validate(merged)
    except ValidationError as error:
        # A mistyped key explains why the right one is missing, so it comes first and alone.
        unknown = [e for e in error.errors() if e["type"].startswith(("extra_", "unexpected_"))]
        lines = [_unknown(_dotted(e)) for e in unknown] or [*map(_explain, error.errors())]
        raise InputError("\n".join(f"{origin}: {line}" for line in dict.fromkeys(lines))) from None


def load_settings(path: Path, changes: Mapping[str, Any] | None = None) -> Settings:
    """The settings in a params.yaml, with `changes` laid over them."""
    document = read_yaml(path, str(path))
    apply_changes(document, changes or {})
    return check_settings(document, str(path))


def preset_settings(preset: str, changes: Mapping[str, Any] | None = None) -> Settings:
    """A preset's settings, for work outside any workspace."""
    document: dict[str, Any] = {}
    apply_changes(document, preset_changes([preset]) | dict(changes or {}))
    return check_settings(document, "The settings")


def preset_changes(names: Iterable[str]) -> dict[str, Any]:
    """What the presets change, the later over the earlier."""
    presets = YAML(typ="safe").load(Path(__file__).with_name("presets.yaml"))
    changes: dict[str, Any] = {}
    for name in names:
        if name not in presets:
            raise InputError(f"There is no preset {name!r}. Choose from {', '.join(presets)}.")
        changes |= presets[name]
    return changes


def write_params(source: Path, changes: Mapping[str, Any], target: Path) -> None:
    """Copy a params.yaml with `changes` and its comments. Nothing is written unless it is valid."""
    document = read_yaml(source, str(source))
    apply_changes(document, changes)
    check_settings(document, "The settings")
    write_yaml(document, target)


def _dotted(error: ErrorDetails) -> str:
    return ".".join(map(str, error["loc"][:2]))


def _explain(error: ErrorDetails) -> str:
    # The value is not quoted back: a mistaken one, such as an address, may hold a secret.
    cause = error["msg"].removeprefix("Value error, ").replace("a valid tuple", "a list, as [a, b]")
    line = f"{_dotted(error)}: {cause}.".removeprefix(": ")
    if error["type"] == "literal_error":
        choices = error["ctx"]["expected"].split("'")[1::2]
        nearest = difflib.get_close_matches(str(error["input"]).strip().lower(), choices, n=1)
        line += f" Did you mean {nearest[0]}?" if nearest else ""
    return line


def _unknown(key: str) -> str:
    names, typed = [*_kinds(), *(() if "." in key else Settings.model_fields)], key.strip().lower()
    same_ending = [name for name in names if name.endswith(f".{typed.rpartition('.')[2]}")]
    nearest = difflib.get_close_matches(typed, same_ending or names, n=1, cutoff=0)
    if key in Settings.model_fields:
        return f"{key} is a section. Name one of its settings, such as {key}.NAME."
    return f"{key} is not a setting. Did you mean {nearest[0]}?"


def _as_choice(name: str, value: object) -> object:
    """Where a setting is one of a few words, their case and stray spaces do not matter."""
    is_choice = typing.get_origin(_kinds().get(name)) is Literal
    return value.strip().lower() if is_choice and isinstance(value, str) else value


@cache
def _kinds() -> dict[str, object]:
    """The type of each setting, by its dotted name."""
    kinds: dict[str, object] = {}
    for section, field in Settings.model_fields.items():
        kind: Any = field.annotation
        if dataclasses.is_dataclass(kind):
            kinds |= {f"{section}.{part.name}": part.type for part in dataclasses.fields(kind)}
        else:
            kinds |= {f"{section}.{name}": f.annotation for name, f in kind.model_fields.items()}
    return kinds
