"""Decode a source video, once, into a frame and a second of sound a step."""

import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.settings import Sampling
from shrike_avqa.features.video.clip import VERSION, make_clip, may_be_misread
from shrike_avqa.features.video.timeline import ClipInfo, segment_steps
from shrike_avqa.pipeline.data.manifest import ClipEntry, clip_key, released_samplings
from shrike_avqa.pipeline.work.task import Item, VideoTask


class ClipTask(VideoTask):
    """Its result is a line of `ClipInfo`, and then the clip's file."""

    name = "clip"
    opens_sources = True

    sampling: Sampling

    def identity(self) -> object:
        return VERSION, self.sampling.of_clips

    def items(self, sources: Iterable[tuple[str, Path, str]]) -> list[Item]:
        released = released_samplings(self.sampling)
        return [
            item._replace(former=[clip_key(item.content, 1, sampling) for sampling in released])
            for item in super().items(sources)
        ]

    def inherits(self, item: Item, result: bytes) -> bool:
        return not may_be_misread(Path(item.path), result.partition(b"\n")[2])

    def compute(self, items: Sequence[Item]) -> Iterator[bytes | str]:
        for item in items:
            try:
                yield pack_clip(*make_clip(Path(item.path), self.sampling))
            except UnreadableVideo as error:
                yield str(error)

    def unpack(self, item: Item, result: bytes, source: str) -> tuple[ClipEntry, bytes]:
        """The clip's entry, with this task's segments whichever it was made with, and its file."""
        line, _, clip = result.partition(b"\n")
        info = json.loads(line)
        info["segments"] = segment_steps(len(info["seconds"]), self.sampling.segments)
        return ClipEntry(**info, source=source, key=item.key, digest=item.content), clip


def pack_clip(info: ClipInfo, clip: bytes, since: int) -> bytes:
    """The task's result."""
    line = info.model_dump(include=set(ClipInfo.model_fields)) | {"since": since}
    return json.dumps(line).encode() + b"\n" + clip
