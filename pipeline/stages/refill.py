"""Put the per-video stages' outputs back into the work cache, under the keys that they carry."""

from collections.abc import Iterator

from shrike_avqa.annotation.backends.interface import Reply
from shrike_avqa.annotation.schema import Annotation
from shrike_avqa.features.stored import read_header
from shrike_avqa.pipeline.data.manifest import clip_path, read_manifest
from shrike_avqa.pipeline.data.recipe import IMPORTED
from shrike_avqa.pipeline.stages.annotate import AnnotateStep, pack_replies
from shrike_avqa.pipeline.stages.clip import ClipStep, pack_clip
from shrike_avqa.pipeline.stages.extract import ExtractStep
from shrike_avqa.pipeline.work.cache import WorkCache
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import read_record

Entries = Iterator[tuple[str, bytes]]


def refill(workspace: Workspace) -> dict[str, int]:
    """How many entries each step gained. One that the cache already has is left as it is."""
    cache, added = WorkCache.default(), {}
    for step, entries in ((ClipStep, _clips), (AnnotateStep, _replies), (ExtractStep, _features)):
        added[step.name] = 0
        for key, result in entries(workspace):
            if cache.get(step.name, key) is None:
                cache.put(step.name, key, result)
                added[step.name] += 1
    return added


def _clips(workspace: Workspace) -> Entries:
    if workspace.artifact("clips", "manifest.json").exists():
        for id, entry in read_manifest(workspace).videos.items():
            yield entry.key, pack_clip(entry, clip_path(workspace, id).read_bytes())


def _replies(workspace: Workspace) -> Entries:
    for path in workspace.artifact("annotations").glob("*.json"):
        annotation = read_record(Annotation, path)
        replies = [Reply(s.reply, s.cut_off) for s in annotation.segments if s.reply is not None]
        if annotation.key and len(replies) == len(annotation.segments):  # No request failed.
            result = pack_replies(replies)
            assert isinstance(result, bytes)
            yield annotation.key, result


def _features(workspace: Workspace) -> Entries:
    for path in workspace.artifact("features").glob("*.safetensors"):
        header = read_header(path)[0]
        if header.recipe.vision != IMPORTED:
            yield header.key, path.read_bytes()
