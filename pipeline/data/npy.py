"""Read features in the layout of TSPM and QA-TIGER: a folder a kind, and a `.npy` file a video."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrike_avqa.errors import InputError
from shrike_avqa.features.stored import (
    FeatureHeader,
    VideoFeatures,
    features_to_bytes,
)
from shrike_avqa.features.video.timeline import step_seconds
from shrike_avqa.pipeline.data.recipe import IMPORTED, recipe_of
from shrike_avqa.pipeline.data.videos import MAX_ID_BYTES, ids_in
from shrike_avqa.pipeline.work.cache import WorkCache, make_key
from shrike_avqa.pipeline.work.display import Display, counted
from shrike_avqa.pipeline.workspace.paths import Workspace

# Each kind's folder, by the names that the two projects use, and the axes of its arrays.
KINDS = {
    "visual": (r"frame.*|visual", "[steps, width]"),
    "tokens": (r"(visual_)?tome\d*|tokens", "[steps, tokens, width]"),
    "audio": (r"vggish.*|logmel|audio", "[steps, width]"),
}
LENGTHS_FILE = "lengths.json"  # each exported video's steps before padding
SLACK = 2  # steps by which kinds may differ; VGGish's 0.96 s hop gives 62 rows a minute


def import_features(
    workspace: Workspace, publish: Callable[[str, bytes], None], display: Display
) -> tuple[dict[str, str], int]:
    """Publish each video's arrays, checked. Returns the rejects, and how many there were in all."""
    settings, root = workspace.settings, workspace.imported_features
    recipe = recipe_of(settings.features, settings.clip)
    folders = {kind: _find_folder(root, kind) for kind in KINDS}
    known = root / LENGTHS_FILE
    lengths: dict[str, int] = json.loads(known.read_bytes()) if known.is_file() else {}
    ids = imported_ids(root)
    cache, problems = WorkCache.default(), {}
    with display.progress("extract", len(ids), "videos") as advance:
        for done, id in enumerate(ids, 1):
            paths = {kind: folder / f"{id}.npy" for kind, folder in folders.items()}
            try:
                if len(id.encode()) > MAX_ID_BYTES:
                    raise ValueError(f"its name is longer than {MAX_ID_BYTES} bytes; shorten it")
                arrays = [
                    _read_array(path, kind)[: lengths.get(id)] for kind, path in paths.items()
                ]
                features = _assemble(*arrays, steps=recipe.steps, count=recipe.tokens)
            except ValueError as error:
                problems[id] = str(error)
            else:
                key = make_key(
                    recipe.model_dump(), lengths.get(id), *map(cache.digest, paths.values())
                )
                header = FeatureHeader(key=key, recipe=recipe, precision=IMPORTED, device=IMPORTED)
                publish(id, features_to_bytes(features, header))
            advance(done)
    display.say(f"extract: imported {counted(len(ids) - len(problems), 'video')} from {root}")
    return problems, len(ids)


def imported_ids(root: Path) -> list[str]:
    """The videos that have any kind of features under `root`."""
    return sorted({id for kind in KINDS for id in ids_in(_find_folder(root, kind), ".npy")})


def _find_folder(root: Path, kind: str) -> Path:
    below = [path for depth in ("*/", "*/*/") for path in sorted(root.glob(depth))]
    named = [path for path in below if re.fullmatch(KINDS[kind][0], path.name, re.IGNORECASE)]
    found = [path for path in named if any(path.glob("*.npy"))]
    if len(found) != 1:
        there = " and ".join(str(path.relative_to(root)) for path in found) or "none"
        raise InputError(
            f"features.imported is true, so {root} needs one folder of {kind} features, and it has "
            f"{there}. The folders are called like frame_ViT-L14@336px, visual_tome14 and vggish, "
            "with a .npy file a video."
        )
    return found[0]


def _read_array(path: Path, kind: str) -> NDArray[np.float16]:
    name, axes = f"{path.parent.name}/{path.name}", KINDS[kind][1]
    try:
        array = np.load(path, allow_pickle=False)
    except FileNotFoundError:
        raise ValueError(f"{name} is missing") from None
    except (ValueError, EOFError):
        raise ValueError(f"{name} is cut off, or is no array of numbers") from None
    if array.ndim != axes.count(",") + 1 or not array.size or array.dtype.kind not in "fiu":
        raise ValueError(f"{name} is {array.dtype}{list(array.shape)}, not numbers as {axes}")
    if not np.abs(array).max() <= np.finfo(np.float16).max:
        raise ValueError(f"{name} holds NaN, or numbers too large for fp16")
    return np.asarray(array, dtype=np.float16)


def _assemble(
    visual: NDArray[Any], tokens: NDArray[Any], audio: NDArray[Any], *, steps: int, count: int
) -> VideoFeatures:
    lengths = [len(visual), len(tokens), len(audio)]
    if max(lengths) - min(lengths) > SLACK:
        raise ValueError(f"its picture, tokens and sound have {lengths} steps")
    if tokens.shape[1] != count:
        raise ValueError(f"it has {tokens.shape[1]} tokens a step, and features.tokens is {count}")
    kept = step_seconds(min(lengths), steps)
    return VideoFeatures(
        visual=visual[kept],
        tokens=tokens[kept],
        centres=np.zeros((len(kept), count, 2), np.float16),
        areas=np.zeros((len(kept), count), np.float16),
        audio=audio[kept],
        loudness=np.zeros(len(kept), np.float16),
    )
