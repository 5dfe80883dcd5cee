"""Put the per-video stages' outputs back into the work cache, under the keys that they carry."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dvc.api import DVCFileSystem

from shrike_avqa.annotation.schema import Annotation, RawReply
from shrike_avqa.features.stored import header_of
from shrike_avqa.pipeline.data.manifest import Manifest
from shrike_avqa.pipeline.data.recipe import IMPORTED
from shrike_avqa.pipeline.tasks.annotate import REPLIES
from shrike_avqa.pipeline.tasks.clip import pack_clip
from shrike_avqa.pipeline.work.cache import WorkCache
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.workspace.paths import Workspace


def import_artifacts(workspace: Workspace, display: Display) -> dict[str, int]:
    """How many entries each task gained. One that the cache already has is left as it is."""
    cache, added = WorkCache.default(), Counter(clip=0, annotate=0, extract=0)
    for shelf, key, result in _entries(workspace, display):
        if cache.get(shelf, key) is None:
            cache.put(shelf, key, result)
            added[shelf] += 1
    return added


def _entries(workspace: Workspace, display: Display) -> Iterator[tuple[str, str, bytes]]:
    files = _recorded(workspace, "clips", display)
    if (first := next(files, None)) and first[0].name == "manifest.json":
        clips = Manifest.model_validate_json(first[1]).videos
        for path, content in files:
            if clip := clips.get(path.stem):
                yield "clip", clip.key, pack_clip(clip, content, clip.since)
    for _, content in _recorded(workspace, "annotations", display):
        annotation = Annotation.model_validate_json(content)
        if annotation.key:
            raw = [
                RawReply(
                    reply=s.reply,
                    cut_off=s.cut_off,
                    error=s.error if s.reply is None else None,
                    evidence=s.evidence,
                )
                for s in annotation.segments
            ]
            yield "annotate", annotation.key, REPLIES.dump_json(raw)
    for path, content in _recorded(workspace, "features", display):
        if path.suffix == ".safetensors" and (header := header_of(content)).device != IMPORTED:
            yield "extract", header.key, content


def _recorded(workspace: Workspace, folder: str, display: Display) -> Iterator[tuple[Path, bytes]]:
    """The files that are still as dvc.lock records them, any manifest first.

    DVC deletes a stage's outputs before it runs the stage, and then they come from its cache.
    """
    stored, found = DVCFileSystem(str(workspace.root)), []
    with suppress(FileNotFoundError):
        found = stored.ls(f"/artifacts/{folder}", detail=True, dvc_only=True)
    for entry in sorted(found, key=lambda entry: not entry["name"].endswith("/manifest.json")):
        path, content = Path(entry["name"].lstrip("/")), b""
        with suppress(FileNotFoundError):
            content = stored.cat_file(entry["name"])
        if hashlib.md5(content, usedforsecurity=False).hexdigest() == entry["dvc_info"].get("md5"):
            yield path, content
        else:
            display.say(f"Left out {path}, which is missing or is not what its stage wrote.")
