"""Stage `annotate`: ask a model for each segment's scene graph."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from shrike_avqa.annotation.backends import registry
from shrike_avqa.annotation.backends.interface import Annotator, Failure, Moment, Reply, Resources
from shrike_avqa.annotation.backends.server_process import serving
from shrike_avqa.annotation.schema import Annotation, RawReply, annotation_text, read_segment
from shrike_avqa.annotation.settings import AnnotateSettings
from shrike_avqa.features.prefetch import prefetch
from shrike_avqa.features.video.stored import read_clip
from shrike_avqa.pipeline.data.manifest import Manifest, clip_sources, read_manifest
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.stages.rejects import report_rejects
from shrike_avqa.pipeline.terminal import counted
from shrike_avqa.pipeline.work.process import process
from shrike_avqa.pipeline.work.step import Item, Problem, Step
from shrike_avqa.pipeline.workspace.paths import Workspace

REPLIES = TypeAdapter(list[RawReply])
DECODING_THREADS = 2


class AnnotateStep(Step):
    """Its result is the raw replies, so that a change to the parser asks nothing again."""

    name = "annotate"

    settings: AnnotateSettings

    @property
    def needs(self) -> Literal["server", "device"]:
        return "server" if self.settings.backend == "server" else "device"

    @property
    def resources(self) -> Resources:
        return Resources(self.run.device, self.run.request_batch, self.run.request_timeout)

    def identity(self) -> object:
        return registry.identity(self.settings)

    def session(self) -> AbstractContextManager[object]:
        return serving(self.settings)

    @cached_property
    def annotator(self) -> Annotator:
        return registry.load_annotator(self.settings, self.resources)

    def compute(self, items: Sequence[Item]) -> Iterator[bytes | Problem]:
        for replies in self.annotator.annotate(prefetch(read_moments, items, DECODING_THREADS)):
            yield pack_replies(replies)


def segment_items(step: Step, workspace: Workspace, manifest: Manifest) -> list[Item]:
    """An item for each clip, which asks for its segments' steps."""
    items = step.items(clip_sources(workspace, manifest))
    return [item._replace(steps=manifest.videos[item.id].segments) for item in items]


def read_moments(item: Item) -> list[Moment]:
    """The frames and sound of an item's steps."""
    clip = read_clip(Path(item.path), item.steps)
    return [Moment(frame, sound) for frame, sound in zip(clip.frames, clip.sound, strict=True)]


def pack_replies(replies: Sequence[Reply | Failure]) -> bytes | Problem:
    """The step's result. With a failed request in it, it is used but never cached."""
    raw = [
        RawReply(reply=None, error=reply.reason)
        if isinstance(reply, Failure)
        else RawReply(reply=reply.text.encode(errors="replace").decode(), cut_off=reply.cut_off)
        for reply in replies
    ]
    errors = [reply.error for reply in raw if reply.reply is None]
    if errors:
        reason = f"{len(errors)} of {len(raw)} requests failed: {errors[0]}"
        return Problem(reason, REPLIES.dump_json(raw).decode())
    return REPLIES.dump_json(raw)


def run(workspace: Workspace, monitor: Monitor) -> None:
    """Write annotations/<id>.json."""
    settings, manifest = workspace.settings, read_manifest(workspace)
    annotator = registry.describe(settings.annotate)
    unusable = 0

    def publish(item: Item, result: bytes) -> None:
        nonlocal unusable
        seconds = manifest.videos[item.id].seconds
        segments = [
            read_segment(seconds[step], raw, settings.annotate)
            for step, raw in zip(item.steps, REPLIES.validate_json(result), strict=True)
        ]
        unusable += sum(s.status == "failed" and s.reply is not None for s in segments)
        annotation = Annotation(
            video_id=item.id, annotator=annotator, key=item.key, segments=segments
        )
        path = workspace.artifact("annotations", f"{item.id}.json")
        path.write_text(annotation_text(annotation), encoding="utf-8")

    step = AnnotateStep(run=settings.run, settings=settings.annotate)
    items = segment_items(step, workspace, manifest)
    problems = process(step, items, publish, monitor, workspace.root)
    if unusable:
        monitor.say(f"annotate: no triplet in the reply for {counted(unusable, 'segment')}.")
    note = "To ask these again, run `dvc repro --force --single-item annotate`."
    report_rejects(problems, len(items), settings.clip.max_rejected, note, monitor)
