"""Ask a model for each segment's scene graph."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from shrike_avqa.annotation.backends import registry
from shrike_avqa.annotation.backends.interface import (
    Annotator,
    Answerer,
    Failure,
    Moment,
    Reply,
    Resources,
)
from shrike_avqa.annotation.backends.server_process import serving
from shrike_avqa.annotation.schema import Annotation, RawReply, read_segment
from shrike_avqa.annotation.settings import AnnotateSettings
from shrike_avqa.features.prefetch import prefetch
from shrike_avqa.features.video.stored import read_clip
from shrike_avqa.features.video.timeline import ClipInfo
from shrike_avqa.pipeline.data.manifest import Manifest, clip_path
from shrike_avqa.pipeline.work.cache import WorkCache, make_key
from shrike_avqa.pipeline.work.task import Item, VideoTask
from shrike_avqa.pipeline.workspace.paths import Workspace

REPLIES = TypeAdapter(list[RawReply])
DECODING_THREADS = 2


class AnnotateTask(VideoTask):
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
        return registry.identity(self.settings) | self._replaced()

    def session(self) -> AbstractContextManager[object]:
        return serving(self.settings)

    @cached_property
    def annotator(self) -> Annotator:
        return registry.load_annotator(self.settings, self.resources)

    def compute(self, items: Sequence[Item]) -> Iterator[bytes]:
        for replies in self.annotator.annotate(prefetch(read_moments, items, DECODING_THREADS)):
            yield pack_replies(replies)

    def fault(self, result: bytes) -> str | None:
        replies = REPLIES.validate_json(result)
        errors = [raw.error for raw in replies if raw.reply is None]
        return f"{len(errors)} of {len(replies)} requests failed: {errors[0]}" if errors else None

    def annotation(self, item: Item, result: bytes, clip: ClipInfo) -> Annotation:
        """The replies, checked."""
        segments = [
            read_segment(clip.seconds[step], raw, self.settings)
            for step, raw in zip(item.steps, REPLIES.validate_json(result), strict=True)
        ]
        by = registry.describe(self.settings)
        return Annotation(video_id=item.id, annotator=by, key=item.key, segments=segments)

    def _replaced(self) -> dict[str, object]:
        """A local model goes by its files' sizes and times, until other bytes take those over."""
        cache, folder = WorkCache.default(), Path(self.settings.model or "").expanduser()
        if not (self.settings.model and folder.is_dir()):
            return {}
        name, content = make_key(registry.fingerprint(folder)), make_key(cache.digest_all(folder))
        if (first := cache.get("models", name)) is None:
            cache.put("models", name, first := content.encode())
        return {} if first == content.encode() else {"content": content}


def segment_items(task: VideoTask, workspace: Workspace, manifest: Manifest) -> list[Item]:
    """An item for each clip, which asks for its segments' steps."""
    clips, sampling = manifest.videos, manifest.sampling.model_dump()
    items = task.items((id, clip_path(workspace, id), clips[id].content(sampling)) for id in clips)
    return [item._replace(steps=clips[item.id].segments) for item in items]


def read_moments(item: Item) -> list[Moment]:
    """The frames and sound of an item's steps."""
    clip = read_clip(Path(item.path), item.steps)
    return [Moment(frame, sound) for frame, sound in zip(clip.frames, clip.sound, strict=True)]


def pack_replies(replies: Sequence[Reply | Failure]) -> bytes:
    """The task's result."""
    raw = [
        RawReply(reply=None, error=reply.reason)
        if isinstance(reply, Failure)
        else RawReply(reply=reply.text.encode(errors="replace").decode(), cut_off=reply.cut_off)
        for reply in replies
    ]
    return REPLIES.dump_json(raw)


class DirectAnswerTask(AnnotateTask):
    """An item is one question. The model sees the video's segments, and must pick an answer."""

    name = "answer"
    unit = "question"

    answers: list[str]

    def identity(self) -> object:
        return registry.answerer_identity(self.settings, self.answers) | self._replaced()

    @cached_property
    def answerer(self) -> Answerer:
        return registry.load_answerer(self.settings, self.resources, self.answers)

    def compute(self, items: Sequence[Item]) -> Iterator[bytes]:
        for reply in self.answerer.answer(prefetch(_read_question, items, DECODING_THREADS)):
            yield pack_replies([reply])


def _read_question(item: Item) -> tuple[list[Moment], str]:
    moments = read_moments(item)
    if item.sound_path:
        sound = read_clip(Path(item.sound_path)).sound
        pairs = zip(moments, item.steps, strict=True)
        moments = [Moment(moment.frame, sound[step % len(sound)]) for moment, step in pairs]
    return moments, item.question
