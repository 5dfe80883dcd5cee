"""The stored form of a video's scene graphs. docs/annotation.schema.json is made from it."""

import json
from collections.abc import Sequence
from typing import Literal

from pydantic import Field

from shrike_avqa.annotation.parser import Dropped, is_empty_scene, parse_reply
from shrike_avqa.annotation.settings import AnnotateSettings
from shrike_avqa.annotation.vocabulary import Triplet
from shrike_avqa.record import Record


class AnnotatorInfo(Record):
    """Who made an annotation. `prompt` is the full instruction, for models that take one."""

    backend: str
    model: str
    revision: str | None
    prompt: str | None
    hears_audio: bool


class RawReply(Record):
    """What the annotator said of one segment, or else why it said nothing."""

    reply: str | None = Field(description="The model's own words; null if the request failed.")
    cut_off: bool = Field(default=False, description="The model ran out of tokens.")
    error: str | None = Field(default=None, description="Why the segment failed.")


class Segment(RawReply):
    """One second of a video. A failed segment is unknown, which is not the same as empty."""

    second: int = Field(ge=0, description="Counted from the start of the source video.")
    status: Literal["ok", "failed"]
    dropped: list[Dropped]
    triplets: list[Triplet]
    corrected: bool = Field(default=False, description="A correction replaced the triplets.")


class Annotation(Record):
    """The scene graphs of one video."""

    format_version: Literal[1] = 1
    video_id: str
    annotator: AnnotatorInfo | None = Field(description="Null for graphs that were made elsewhere.")
    key: str | None = Field(default=None, description="The replies' key in the work cache.")
    segments: list[Segment]


def read_segment(second: int, raw: RawReply, settings: AnnotateSettings) -> Segment:
    """Check a reply. One with no usable line has failed, unless it says that the scene is empty."""
    triplets, dropped = parse_reply(
        raw.reply or "", raw.cut_off, settings.vocabulary, settings.max_triplets
    )
    ok = bool(triplets) or is_empty_scene(raw.reply or "")
    return Segment(
        second=second,
        status="ok" if ok else "failed",
        reply=raw.reply,
        cut_off=raw.cut_off,
        error=None if ok else raw.error or "the reply holds no triplet",
        dropped=dropped,
        triplets=triplets,
    )


def annotation_text(annotation: Annotation) -> str:
    """The file's contents."""
    order = ("second", "status", "error", "corrected", "reply", "cut_off", "dropped", "triplets")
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
