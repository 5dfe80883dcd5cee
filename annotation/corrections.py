"""Graphs that people, or other programs, lay over an annotator's."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Literal

from pydantic import Field

from shrike_avqa.annotation.parser import check_graph
from shrike_avqa.annotation.schema import Annotation, Segment, graphs_text
from shrike_avqa.annotation.vocabulary import Vocabulary
from shrike_avqa.errors import InputError
from shrike_avqa.features.video.timeline import segment_steps
from shrike_avqa.record import Record


class CorrectedSegment(Record):
    """A segment's whole graph. With `triplets` null or `status` failed, the annotator's stands."""

    second: int
    triplets: list[list[str] | str] | None
    status: Literal["ok", "failed"] = "ok"
    # An annotation is a valid correction, so its other keys are allowed, and not read.
    reply: object = None
    cut_off: object = None
    error: object = None
    evidence: object = None
    dropped: object = None
    corrected: object = None


class Correction(Record):
    """Some or all of one video's segments."""

    format_version: Literal[1, 2] = 1
    video_id: str | int | None = None
    annotator: object = None
    key: object = None
    segments: list[CorrectedSegment] = Field(max_length=600)


def correction_text(annotation: Annotation) -> str:
    """A correction file that holds the annotation's graphs, ready for editing."""
    segments: list[dict[str, object]] = [
        {"second": s.second, "triplets": s.triplets if s.status == "ok" else None}
        for s in annotation.segments
    ]
    return graphs_text({"format_version": 1, "video_id": annotation.video_id}, segments)


def blank_annotation(video_id: str, seconds: Sequence[int]) -> Annotation:
    """What a correction is laid over where no annotator has run."""
    segments = [
        Segment(
            second=s, status="failed", reply=None, error="not annotated", dropped=[], triplets=[]
        )
        for s in seconds
    ]
    return Annotation(video_id=video_id, annotator=None, segments=segments)


def apply_correction(
    annotation: Annotation, correction: Correction, vocabulary: Vocabulary, origin: str
) -> Annotation:
    """The annotation with the corrected segments replaced. A faulty triplet is an error.

    So is a second that is no segment, unless the correction is of every step.
    """
    segments = {segment.second: segment for segment in annotation.segments}
    seen, changes = set(), correction.segments
    if _has_every_step(sorted(change.second for change in changes), sorted(segments)):
        changes = [change for change in changes if change.second in segments]
    for change in changes:
        place = f"{origin}, second {change.second}"
        if change.second not in segments:
            seconds = ", ".join(map(str, segments))
            raise InputError(f"{place}: that is no segment. This video's are at seconds {seconds}.")
        if change.second in seen:
            raise InputError(f"{place}: it is listed twice. Keep one.")
        seen.add(change.second)
        if change.triplets is None or change.status == "failed":
            continue
        parts = (line.split() if isinstance(line, str) else line for line in change.triplets)
        triplets, faults = check_graph(parts, vocabulary)
        if faults:
            raise InputError(
                f"{place}: {faults[0].line!r}: {faults[0].reason}. The forms are "
                "`person play|hold X`, `X left|middle|right scene` and `X left|right|louder Y`, "
                f"where X and Y are among: {', '.join(vocabulary.instruments)}."
            )
        update = {"status": "ok", "error": None, "triplets": triplets, "corrected": True}
        update["evidence"] = None
        segments[change.second] = segments[change.second].model_copy(update=update)
    return annotation.model_copy(update={"segments": list(segments.values())})


def _has_every_step(seconds: list[int], segments: list[int]) -> bool:
    """Whether the seconds are evenly spread, and these segments would be picked from them."""
    gaps = [after - before for before, after in pairwise(seconds)] or [1]
    picked = [seconds[step] for step in segment_steps(len(seconds), len(segments))]
    return min(gaps) > 0 and max(gaps) - min(gaps) <= 1 and picked == segments
