"""Write features, graphs and segments for other programs, into a folder that is new or empty."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from shrike_avqa.annotation.schema import annotation_text
from shrike_avqa.errors import InputError, UnreadableVideo
from shrike_avqa.features.stored import read_features, read_header
from shrike_avqa.features.video.cut import cut_segments
from shrike_avqa.pipeline.data.graphs import Graphs
from shrike_avqa.pipeline.data.manifest import read_manifest
from shrike_avqa.pipeline.data.npy import LENGTHS_FILE
from shrike_avqa.pipeline.data.recipe import IMPORTED
from shrike_avqa.pipeline.data.videos import Ids, ids_in
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.workspace.paths import Workspace


def export_features(workspace: Workspace, target: Path) -> int:
    """Write fp32 arrays, and return for how many videos.

    Their loaders stack videos without a mask, so a short one repeats its last step to full length.
    """
    folder, lengths = workspace.made("extract", "features"), {}
    _prepare(target)
    for id in ids_in(folder, ".safetensors"):
        path = folder / f"{id}.safetensors"
        recipe, features = read_header(path)[0].recipe, read_features(path)
        lengths[id] = len(features.visual)
        steps = np.minimum(np.arange(recipe.steps), lengths[id] - 1)
        names = {
            "visual": f"frame_{recipe.vision}",
            "tokens": f"visual_tome{recipe.tokens}",
            "audio": "audio" if recipe.audio == IMPORTED else recipe.audio,
        }
        for kind, name in names.items():
            (target / name).mkdir(parents=True, exist_ok=True)
            np.save(target / name / f"{id}.npy", getattr(features, kind)[steps].astype(np.float32))
    (target / LENGTHS_FILE).write_text(json.dumps(lengths, indent=0), encoding="utf-8")
    return len(lengths)


def export_graphs(workspace: Workspace, target: Path) -> int:
    """Write <id>.json with the corrections laid over, and return for how many videos."""
    workspace.made("annotate", "annotations")
    _prepare(target)
    videos = 0
    for annotation in Graphs(workspace):
        path = target / f"{Path(annotation.video_id).name}.json"
        path.write_text(annotation_text(annotation), encoding="utf-8")
        videos += 1
    return videos


def export_segments(
    workspace: Workspace, target: Path, typed: Sequence[str], display: Display
) -> int:
    """Write <id>/<second>.mp4 for the `typed` videos or for all, and return for how many."""
    manifest = read_manifest(workspace)
    clips, known = manifest.videos, Ids(manifest.videos, manifest.rejected_ids)
    chosen = [known.require(name, "the clips") for name in typed or clips]
    _prepare(target)
    with display.progress("export", len(chosen), "videos") as advance:
        for done, id in enumerate(chosen, 1):
            source = workspace.videos / clips[id].source
            seconds = [clips[id].seconds[step] for step in clips[id].segments]
            try:
                cut_segments(source, seconds, [target / id / f"{s:04}.mp4" for s in seconds])
            except UnreadableVideo as error:
                raise InputError(f"{source} cannot be cut: {error}") from None
            advance(done)
    return len(chosen)


def _prepare(folder: Path) -> None:
    if any(folder.glob("[!.]*")):
        raise InputError(f"{folder} is not empty. Name a new folder, so that nothing is replaced.")
    folder.mkdir(parents=True, exist_ok=True)
