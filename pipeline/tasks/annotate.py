"""Ask a model for each segment's scene graph."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import cached_property, lru_cache, partial
from pathlib import Path
from textwrap import shorten
from typing import Literal, Self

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
from shrike_avqa.annotation.schema import Annotation, RawReply, Segment, read_segment
from shrike_avqa.annotation.settings import AnnotateSettings
from shrike_avqa.errors import InputError
from shrike_avqa.features.prefetch import prefetch
from shrike_avqa.features.settings import Sampling
from shrike_avqa.features.video.stored import read_clip
from shrike_avqa.features.video.timeline import ClipInfo
from shrike_avqa.pipeline.data.manifest import ClipEntry
from shrike_avqa.pipeline.data.spelling import answer_key
from shrike_avqa.pipeline.work.cache import WorkCache, exclusively, make_key
from shrike_avqa.pipeline.work.task import Item, VideoTask

REPLIES = TypeAdapter(list[RawReply])
DECODING_THREADS = 2


class AnnotateTask(VideoTask):
    """Its result is the raw replies, so that a change to the parser asks nothing again."""

    name = "annotate"

    settings: AnnotateSettings
    served: str | None = None  # the model that a server says it runs

    @property
    def needs(self) -> Literal["server", "device"]:
        return "server" if self.settings.backend == "server" else "device"

    @property
    def resources(self) -> Resources:
        run = self.run
        return Resources(run.device, run.request_batch, run.request_timeout, self.served, _remember)

    def asked(self) -> dict[str, object]:
        """What the settings say of the replies."""
        return registry.identity(self.settings) | (
            {"steps": "all"} if self.settings.every_step else {}
        )

    def clip_items(
        self, clips: Mapping[str, tuple[Path, ClipEntry]], sampling: Sampling
    ) -> list[Item]:
        """An item for each clip, by id, which asks for the steps that get a graph."""
        every = self.settings.every_step
        chosen = sampling.of_clips if every else sampling.model_dump()
        items = self.items((id, path, clip.content(chosen)) for id, (path, clip) in clips.items())
        return [
            item._replace(steps=[*range(len(clip.seconds))] if every else clip.segments)
            for item, (_, clip) in zip(items, clips.values(), strict=True)
        ]

    def identity(self) -> object:
        return self.asked() | self._replaced() | ({"served": self.served} if self.served else {})

    def items(self, sources: Iterable[tuple[str, Path, str]]) -> list[Item]:
        items = super().items(sources := list(sources))
        # Release 0.1.0 went by the name in the settings, which holds if it was a true one.
        is_true = self.settings.model or self.served == registry.describe(self.settings).model
        if not (self.served and is_true):
            return items
        former = self.model_copy(update={"served": None}).items(sources)
        return [item._replace(former=[old.key]) for item, old in zip(items, former, strict=True)]

    def is_unchanged(self, item: Item) -> bool:
        return item.key == super().items([(item.id, Path(), item.content)])[0].key

    @contextmanager
    def session(self, say: Callable[[str], None]) -> Iterator[None]:
        with self._serving(say):
            if self.needs == "server" and not self.served:  # No reply may go unnamed.
                raise InputError(
                    f"The server of {self._ask_server()} has only now answered. Run again."
                )
            yield

    @contextmanager
    def _serving(self, say: Callable[[str], None]) -> Iterator[None]:
        lock = WorkCache.default().lock_file(make_key(self.settings.url))
        starts = self.needs == "server" and self.settings.server_command
        turn = exclusively(lock, "another run's server", say) if starts else nullcontext()
        with turn, serving(self.settings):
            yield

    @contextmanager
    def identified(self, say: Callable[[str], None], may_ask: bool = True) -> Iterator[Self]:
        """This task with `served`. A server that is down, or ours to start, is as it last said."""
        cache, settings = WorkCache.default(), self.settings
        memory = make_key(settings.url, settings.server_command, settings.model)
        last = cache.get("models", memory) if self.needs == "server" else None
        served = last.decode() if last else None
        with ExitStack() as stack:
            if self.needs == "server" and may_ask and not (served and settings.server_command):
                stack.enter_context(self._serving(say))
                settings = settings.model_copy(update={"server_command": None})  # It runs now.
                with suppress(InputError):  # If there is any work, that tells why.
                    served = self._ask_server()
                    cache.put("models", memory, served.encode())
            try:
                yield self.model_copy(update={"settings": settings, "served": served})
            except InputError:
                if settings.server_command:  # It may start another model now.
                    cache.remove("models", memory)
                raise

    def _ask_server(self) -> str:
        from shrike_avqa.annotation.backends.server import served_model

        model = registry.describe(self.settings).model
        return served_model(model, self.settings.url, self.run.request_timeout)

    @cached_property
    def annotator(self) -> Annotator:
        return registry.load_annotator(self.settings, self.resources)

    def compute(self, items: Sequence[Item]) -> Iterator[bytes]:
        """Where some of a video's stored replies are unusable, those alone are asked for."""
        cache, known, lacking = WorkCache.default(), [], []
        for item in items:
            old = REPLIES.validate_json(cache.get(self.name, item.key) or b"[]")
            good = {s: raw for s, raw in zip(item.steps, old, strict=False) if not self._error(raw)}
            known.append(good := good if len(good) < len(item.steps) else {})
            lacking.append(item._replace(steps=[step for step in item.steps if step not in good]))
        videos = self.annotator.annotate(prefetch(read_moments, lacking, DECODING_THREADS))
        for item, good, replies in zip(items, known, videos, strict=True):
            new = map(_raw, replies)
            yield REPLIES.dump_json([good.get(step) or next(new) for step in item.steps])

    def fault(self, result: bytes) -> str | None:
        replies = REPLIES.validate_json(result)
        errors = [*filter(None, map(self._error, replies))]
        return f"{len(errors)} of {len(replies)} requests failed: {errors[0]}" if errors else None

    def annotation(self, item: Item, result: bytes, clip: ClipInfo) -> Annotation:
        """The replies, checked."""
        segments = [
            self._read(raw).model_copy(update={"second": clip.seconds[step]})
            for step, raw in zip(item.steps, REPLIES.validate_json(result), strict=True)
        ]
        by = registry.describe(self.settings)
        by = by.model_copy(update={"model": self.served or by.model})
        return Annotation(video_id=item.id, annotator=by, key=item.key, segments=segments)

    @cached_property
    def _read(self) -> Callable[[RawReply], Segment]:
        """Each reply is checked and then written, and many are alike."""
        return lru_cache(maxsize=1024)(partial(read_segment, 0, settings=self.settings))

    def _error(self, raw: RawReply) -> str | None:
        error = self._read(raw).error
        return f"{error}: {shorten(raw.reply, 60)!r}" if error and raw.reply is not None else error

    def _replaced(self) -> dict[str, str]:
        """A local model goes by its files' sizes and times, until other bytes take those over."""
        cache, found = WorkCache.default(), dict[str, str]()
        for label, model in (("content", self.settings.model), ("eyes", self.settings.detector)):
            if model and (folder := Path(model).expanduser()).is_dir():
                name = make_key(registry.fingerprint(folder))
                content = make_key(cache.digest_all(folder))
                if (first := cache.get("models", name)) is None:
                    cache.put("models", name, first := content.encode())
                found |= {} if first == content.encode() else {label: content}
        return found


def read_moments(item: Item) -> list[Moment]:
    """The frames and sound of an item's steps."""
    clip = read_clip(Path(item.path), item.steps)
    return [Moment(frame, sound) for frame, sound in zip(clip.frames, clip.sound, strict=True)]


def _raw(reply: Reply | Failure) -> RawReply:
    if isinstance(reply, Failure):
        return RawReply(reply=None, error=reply.reason)
    text = reply.text.encode(errors="replace").decode()
    return RawReply(reply=text, cut_off=reply.cut_off, evidence=reply.evidence)


def _remember(description: object, make: Callable[[], bytes]) -> bytes:
    cache, key = WorkCache.default(), make_key(description)
    if (found := cache.get("captions", key)) is None:
        cache.put("captions", key, found := make())
    return found


class DirectAnswerTask(AnnotateTask):
    """An item is one question. The model sees the video's segments, and must pick an answer."""

    name = "answer"
    unit = "question"

    answers: list[str]

    def asked(self) -> dict[str, object]:
        return registry.answerer_identity(self.settings, self.answers)

    @cached_property
    def answerer(self) -> Answerer:
        return registry.load_answerer(self.settings, self.resources, self.answers)

    def compute(self, items: Sequence[Item]) -> Iterator[bytes]:
        for reply in self.answerer.answer(prefetch(_read_question, items, DECODING_THREADS)):
            yield REPLIES.dump_json([_raw(reply)])

    def _error(self, raw: RawReply) -> str | None:
        if raw.reply is None or answer_key(raw.reply) in map(answer_key, self.answers):
            return raw.error
        return f"the reply is none of the answers: {shorten(raw.reply, 60)!r}"


def _read_question(item: Item) -> tuple[list[Moment], str]:
    moments = read_moments(item)
    if item.sound_path:
        sound = read_clip(Path(item.sound_path)).sound
        pairs = zip(moments, item.steps, strict=True)
        moments = [Moment(moment.frame, sound[step % len(sound)]) for moment, step in pairs]
    return moments, item.question
