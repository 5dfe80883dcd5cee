"""From settings to an annotator: what it is, what its replies depend on, and how to load it.

Only the `load_` functions import a back end, so a stage with no work pending starts quickly.
"""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from shrike_avqa.annotation.backends.installed import check_installed
from shrike_avqa.annotation.backends.request import LanguageModel, Task
from shrike_avqa.annotation.ears import WEIGHTS
from shrike_avqa.annotation.grammar import one_of, scene_graph_grammar
from shrike_avqa.annotation.prompt import answer_prompt, scene_graph_prompt
from shrike_avqa.annotation.schema import AnnotatorInfo
from shrike_avqa.annotation.settings import AnnotateSettings
from shrike_avqa.errors import InputError

if TYPE_CHECKING:
    from shrike_avqa.annotation.backends.interface import Annotator, Answerer, Resources


class Backend(NamedTuple):
    """A back end's defaults. Raise `version` when a change to its code changes raw replies."""

    version: int
    model: str
    revision: str | None = None


BACKENDS = {
    "minicpm": Backend(1, "openbmb/MiniCPM-o-2_6", "06849bfd36da94da1f5a88fa17e8ba63f08a4c4d"),
    "transformers": Backend(1, "Qwen/Qwen2.5-Omni-7B", "ae9e1690543ffd5c0221dc27f79834d0294cba00"),
    "server": Backend(1, "openbmb/MiniCPM-o-2_6"),
    "zero_shot": Backend(
        2, "google/siglip2-base-patch16-224", "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
    ),
}
DETECTOR = Backend(1, "google/owlvit-base-patch32", "cbc355fb364588351c5d51c7f74465e8e7ec6f72")


def describe(settings: AnnotateSettings) -> AnnotatorInfo:
    """The annotator with its defaults resolved. Loads nothing and sends nothing."""
    model = settings.model or BACKENDS[settings.backend].model
    return AnnotatorInfo(
        backend=settings.backend,
        model=model,
        revision=_revision(settings, model),
        prompt=None if settings.backend == "zero_shot" else _annotating(settings).instruction,
        hears_audio=settings.sound,
        detector=settings.detector or DETECTOR.model if settings.backend == "zero_shot" else None,
    )


def detector_of(settings: AnnotateSettings) -> tuple[str, str | None]:
    """The name or folder of `zero_shot`'s detector, and its revision."""
    name = settings.detector or DETECTOR.model
    return name, DETECTOR.revision if name == DETECTOR.model else None


def is_open_clip(model: str) -> bool:
    """Whether `zero_shot`'s model is open_clip's, whose names have no owner, or transformers'."""
    folder = Path(model).expanduser()
    return not (folder / "config.json").exists() if folder.is_dir() else "/" not in model


def identity(settings: AnnotateSettings) -> dict[str, object]:
    """Everything that changes the annotator's raw replies, as JSON values, for a cache key."""
    if settings.backend == "zero_shot":
        return _model_identity(settings) | {
            "instruments": list(settings.vocabulary.instruments),
            "detector": [*detector_of(settings), _files(detector_of(settings)[0])],
            "listener": hashlib.sha256(WEIGHTS.read_bytes()).hexdigest(),
        }
    return _task_identity(settings, _annotating(settings))


def answerer_identity(settings: AnnotateSettings, answers: Sequence[str]) -> dict[str, object]:
    """As `identity`, for the replies of `load_answerer`."""
    return _task_identity(settings, _answering(settings, answers))


def load_annotator(settings: AnnotateSettings, resources: Resources) -> Annotator:
    """The annotator, ready to work. Raises `InputError` if it is missing, or deaf to its sound."""
    if settings.backend == "zero_shot":
        return _load_zero_shot(settings, resources)
    from shrike_avqa.annotation.backends.roles import SegmentAnnotator

    return SegmentAnnotator(_load(settings, resources, _annotating(settings)), settings.sound)


def load_answerer(
    settings: AnnotateSettings, resources: Resources, answers: Sequence[str]
) -> Answerer:
    """The annotator's model, asked to pick one of `answers` itself (the paper's Table 4)."""
    from shrike_avqa.annotation.backends.roles import DirectAnswerer

    return DirectAnswerer(_load(settings, resources, _answering(settings, answers)), settings.sound)


def _load_zero_shot(settings: AnnotateSettings, resources: Resources) -> Annotator:
    from shrike_avqa.annotation.backends.weights import model_folder
    from shrike_avqa.annotation.backends.zero_shot import ZeroShot
    from shrike_avqa.annotation.ears.listener import load_listener
    from shrike_avqa.annotation.eyes.detector import Detector
    from shrike_avqa.annotation.eyes.namer import Namer
    from shrike_avqa.annotation.eyes.towers import Clip, Siglip, Towers
    from shrike_avqa.device import choose_device, choose_dtype

    def remember(texts: object, make: Callable[[], bytes]) -> bytes:
        return resources.remember([_model_identity(settings), texts], make)

    info, instruments = describe(settings), settings.vocabulary.instruments
    names, device = (
        [name.replace("_", " ") for name in instruments],
        choose_device(resources.device),
    )
    dtype = choose_dtype("auto", device)
    towers: Towers = (
        Clip(info.model, device, dtype)
        if is_open_clip(info.model)
        else Siglip(model_folder(info.model, info.revision), device, dtype)
    )
    namer = Namer(towers, names, remember)
    detector = Detector(model_folder(*detector_of(settings)), names, device, dtype)
    return ZeroShot(instruments, detector, namer, load_listener() if settings.sound else None)


def _load(settings: AnnotateSettings, resources: Resources, task: Task) -> LanguageModel:
    from shrike_avqa.annotation.backends.probe import check_senses

    check_installed(settings)
    info = describe(settings)
    model: LanguageModel
    if settings.backend == "server":
        from shrike_avqa.annotation.backends.server import ServerModel

        model = ServerModel(info.model, settings, task, resources)
    elif settings.backend == "minicpm":
        from shrike_avqa.annotation.backends.minicpm import load_minicpm

        model = load_minicpm(info.model, info.revision, task, resources)
    else:
        from shrike_avqa.annotation.backends.native import load_native

        model = load_native(info.model, info.revision, task, resources)
    check_senses(model, info.model, settings.sound)
    return model


def _annotating(settings: AnnotateSettings) -> Task:
    vocabulary, cap, sound = settings.vocabulary, settings.max_triplets, settings.sound
    instruction = settings.prompt or scene_graph_prompt(vocabulary, cap, sound)
    return Task(instruction, scene_graph_grammar(vocabulary, cap))


def _answering(settings: AnnotateSettings, answers: Sequence[str]) -> Task:
    if settings.backend == "zero_shot":
        raise InputError(
            "The zero_shot annotator cannot read questions. "
            "Set annotate.backend to minicpm, transformers or server."
        )
    if not answers:
        raise InputError("There are no answers to choose from. Give training questions with some.")
    choices = sorted(set(answers))
    return Task(answer_prompt(choices, settings.sound), one_of(choices))


def _revision(settings: AnnotateSettings, model: str) -> str | None:
    backend = BACKENDS[settings.backend]
    if backend.revision is None:
        # A server cannot be asked. A user who swaps its weights says so with this setting.
        return settings.revision
    if Path(model).expanduser().is_dir() or (
        settings.backend == "zero_shot" and is_open_clip(model)
    ):
        return None
    return settings.revision or (backend.revision if model == backend.model else "main")


def _task_identity(settings: AnnotateSettings, task: Task) -> dict[str, object]:
    return _model_identity(settings) | {
        "prompt": task.instruction,
        "grammar": task.grammar.regex,
        "constraint": settings.constraint if settings.backend == "server" else None,
    }


def _model_identity(settings: AnnotateSettings) -> dict[str, object]:
    info = describe(settings)
    return info.model_dump(exclude={"prompt", "detector"}) | {
        "version": BACKENDS[settings.backend].version,
        "files": _files(info.model),
    }


def _files(model: str) -> str | None:
    return fingerprint(folder) if (folder := Path(model).expanduser()).is_dir() else None


def fingerprint(folder: Path) -> str:
    """A digest of its files' names, sizes and times."""
    files = sorted(path for path in folder.iterdir() if path.is_file())
    facts = [(path.name, path.stat().st_size, path.stat().st_mtime_ns) for path in files]
    return hashlib.sha256(repr(facts).encode()).hexdigest()
