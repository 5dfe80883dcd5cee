"""The stored form of a video's scene graphs. docs/annotation.schema.json is made from it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from shrike_avqa.annotation.parser import Dropped, is_empty_scene, parse_reply
from shrike_avqa.annotation.settings import AnnotateSettings
from shrike_avqa.annotation.vocabulary import Triplet
from shrike_avqa.features.video.timeline import segment_steps
from shrike_avqa.record import Record


class AnnotatorInfo(Record):
    """Who made an annotation. `prompt` is the full instruction, for models that take one."""

    backend: str
    model: str
    revision: str | None
    prompt: str | None
    hears_audio: bool
    detector: str | None = None

    @property
    def title(self) -> str:
        """With every model that it is made of."""
        models = map(short_name, filter(None, (self.model, self.detector)))
        return f"{' with '.join(models)} ({self.backend})"


class Evidence(Record):
    """What an annotator knows of a second beyond its triplets."""

    unseen: tuple[str, ...] = Field(
        default=(), description="Plainly heard but never seen: instruments, or `other`."
    )
    by_loudness: tuple[str, ...] = Field(
        default=(), description="Instruments whose `play` or `hold` came from loudness alone."
    )
    doubt: float = Field(default=0, ge=0, le=1, description="Of the least certain player.")


class RawReply(Record):
    """What the annotator said of one segment, or else why it said nothing."""

    reply: str | None = Field(description="The model's own words; null if the request failed.")
    cut_off: bool = Field(default=False, description="The model ran out of tokens.")
    error: str | None = Field(default=None, description="Why the segment failed.")
    evidence: Evidence | None = None


class Segment(RawReply):
    """One second of a video. A failed segment is unknown, which is not the same as empty."""

    second: int = Field(ge=0, description="Counted from the start of the source video.")
    status: Literal["ok", "failed"]
    dropped: list[Dropped]
    triplets: list[Triplet]
    corrected: bool = Field(default=False, description="A correction replaced the triplets.")


class Annotation(Record):
    """The scene graphs of one video."""

    format_version: Literal[1, 2] = 2
    video_id: str
    annotator: AnnotatorInfo | None = Field(description="Null for graphs that were made elsewhere.")
    key: str | None = Field(default=None, description="The replies' key in the work cache.")
    segments: list[Segment]

    def sampled(self, count: int) -> list[Segment]:
        """The `count` segments that the decoder sees, whether or not every step has a graph."""
        return [self.segments[step] for step in segment_steps(len(self.segments), count)]


def short_name(model: str) -> str:
    """Results are shared, and where a folder lies is nobody else's business."""
    return Path(model).name if Path(model).is_absolute() else model


def read_segment(second: int, raw: RawReply, settings: AnnotateSettings) -> Segment:
    """Check a reply. One with no usable line has failed, unless it says that the scene is empty."""
    cap = None if settings.backend == "zero_shot" else settings.max_triplets
    triplets, dropped = parse_reply(raw.reply or "", raw.cut_off, settings.vocabulary, cap)
    ok = bool(triplets) or is_empty_scene(raw.reply or "")
    return Segment(
        second=second,
        status="ok" if ok else "failed",
        reply=raw.reply,
        cut_off=raw.cut_off,
        error=None if ok else raw.error or "the reply holds no triplet",
        evidence=raw.evidence,
        dropped=dropped,
        triplets=triplets,
    )


def annotation_text(annotation: Annotation) -> str:
    """The file's contents."""
    order = "second status error corrected reply cut_off evidence dropped triplets".split()  # noqa: SIM905
    dumps = (segment.model_dump(exclude_defaults=True) for segment in annotation.segments)
    segments = [{name: dump[name] for name in order if name in dump} for dump in dumps]
    return graphs_text(annotation.model_dump(exclude={"segments"}), segments)


def graphs_text(head: dict[str, object], segments: Sequence[dict[str, object]]) -> str:
    """JSON that diffs well: a line for each key of `head`, each segment and each triplet."""

    def line(value: object) -> str:
        return json.dumps(value, ensure_ascii=False)

    def block(segment: dict[str, object]) -> str:
        triplets = segment["triplets"]
        if not isinstance(triplets, list) or not triplets:
            return f"    {line(segment)}"
        opening = line(segment | {"triplets": []}).removesuffix("]}")
        return f"    {opening}\n" + ",\n".join(f"      {line(t)}" for t in triplets) + "\n    ]}"

    fields = "".join(f"  {line(name)}: {line(value)},\n" for name, value in head.items())
    return f'{{\n{fields}  "segments": [\n' + ",\n".join(map(block, segments)) + "\n  ]\n}\n"


def json_schema() -> dict[str, object]:
    """The JSON Schema of an annotation file."""
    dialect = {"$schema": "https://json-schema.org/draft/2020-12/schema"}
    return dialect | Annotation.model_json_schema()


if __name__ == "__main__":
    print(json.dumps(json_schema(), indent=2))
