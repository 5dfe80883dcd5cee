"""`shrike ask --explain` with no model: who plays when, under a filmstrip."""

from bisect import bisect_left
from collections.abc import Sequence
from pathlib import Path

from shrike_avqa.annotation.reading.answers import spoken
from shrike_avqa.annotation.reading.consulting import describe
from shrike_avqa.features.video.timeline import clock
from shrike_avqa.pipeline.inference.answers import Answer, ReadVideo
from shrike_avqa.pipeline.report.media import Footage, moments
from shrike_avqa.pipeline.report.pages import write_page


def write_timeline(path: Path, video: Path, read: ReadVideo, answers: Sequence[Answer]) -> None:
    """One file, which holds the segments' frames and sound."""
    band, seconds, footage = read.band, read.info.seconds, Footage(read.info, read.clip)

    def across(second: int) -> float:
        return round(100 * bisect_left(seconds, second) / len(seconds), 2)

    rows = [
        {
            "name": spoken(player.instrument),
            "where": (player.place or "") if player.seen else "not seen",
            "text": describe(band, player),
            "spans": [(across(start), across(end)) for start, end in band.spans(player)],
        }
        for player in band.players
    ]
    starts = [seconds[step] for step in read.info.segments]
    edges = [*map(across, starts), 100]
    frames = [
        {"time": clock(second), "moment": moment, "width": edges[n + 1] - edges[n]}
        for n, (second, moment) in enumerate(zip(starts, moments(footage, footage), strict=True))
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    by = read.annotator and read.annotator.title
    write_page(
        path, "timeline.html", video=video.name, answers=answers, rows=rows, frames=frames, by=by
    )
