"""What features are made with, in a form that is the same on every machine."""

from pathlib import Path
from typing import Any

from shrike_avqa.errors import InputError
from shrike_avqa.features.settings import FeatureSettings, Sampling
from shrike_avqa.features.stored import VERSION, Recipe, read_header
from shrike_avqa.pipeline.work.cache import WorkCache, make_key
from shrike_avqa.pipeline.workspace.paths import Workspace

IMPORTED = "imported"


def clip_name(settings: FeatureSettings) -> str:
    """The CLIP model's name. A folder goes by its content, wherever it lies."""
    folder = Path(settings.vision)
    if not folder.is_dir():
        return settings.vision
    digests = [WorkCache.default().digest(path) for path in sorted(folder.glob("open_clip_*"))]
    return f"local-{make_key(digests)[:16]}"


def text_encoder_name(settings: FeatureSettings) -> str:
    """What question features are made with."""
    return f"{clip_name(settings)}/{settings.pretrained}"


def encoders_of(settings: FeatureSettings) -> dict[str, Any]:
    """The encoders' part of the recipe. Local weights go by their content."""
    if settings.imported:
        unknown = dict.fromkeys(("vision", "pretrained", "audio"), IMPORTED)
        return unknown | {"fit": None, "audio_weights": None}
    weights = settings.vggish_weights if settings.audio == "vggish" else None
    if weights and not Path(weights).is_file():
        raise InputError(f"features.vggish_weights is {weights}, and there is no such file.")
    digest = WorkCache.default().digest(Path(weights)) if weights else None
    named = settings.model_dump(include={"pretrained", "fit", "audio"})
    return named | {"vision": clip_name(settings), "audio_weights": digest}


def recipe_of(settings: FeatureSettings, sampling: Sampling) -> Recipe:
    """The recipe that `extract` follows under these settings."""
    encoders = encoders_of(settings)
    return Recipe(**encoders, tokens=settings.tokens, steps=sampling.steps, version=VERSION)


def with_whole_paths(settings: FeatureSettings) -> FeatureSettings:
    """Local weights must be found from wherever the model is used."""
    names = {"vision": settings.vision, "vggish_weights": settings.vggish_weights}
    paths = {name: Path(value) for name, value in names.items() if value and Path(value).exists()}
    return settings.model_copy(update={name: str(path.resolve()) for name, path in paths.items()})


def stored_recipe(workspace: Workspace) -> Recipe:
    """The recipe that the workspace's features were made with."""
    if first := min(workspace.made("extract", "features").glob("*.safetensors"), default=None):
        return read_header(first)[0].recipe
    raise InputError("There are no features yet. Run `dvc repro extract`.")
