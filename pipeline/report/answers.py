"""Answers with their reasons: the report's Answers page, and `shrike ask --explain`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shrike_avqa.features.video.timeline import segment_steps
from shrike_avqa.pipeline.answering.explanation import Explanation
from shrike_avqa.pipeline.report.marked import Marked
from shrike_avqa.pipeline.report.media import Footage, Moment, moments
from shrike_avqa.pipeline.report.pages import write_page
from shrike_avqa.pipeline.report.windows import HEIGHT, WIDTH, Lane, draw_lane
from shrike_avqa.pipeline.terminal import clock


@dataclass(frozen=True)
class Reel:
    """A video's segments, which all the questions about it share."""

    video: str
    sound_of: str | None  # another video, whose sound is heard in its place
    steps: int
    segments: Sequence[int]
    times: list[str]
    moments: list[Moment]  # none where only the features are known


class Case(NamedTuple):
    """One question on the page."""

    question: str
    reel: int
    explanation: Explanation
    marked: Marked | None = None  # where the true answer is known
    rival: Explanation | None = None

    @property
    def lanes(self) -> dict[str, Lane]:
        """The windows of each stream."""
        ours, rival = self.explanation, self.rival
        return {
            "visual": draw_lane(ours.visual_windows, rival.visual_windows if rival else None),
            "audio": draw_lane(ours.audio_windows, rival.audio_windows if rival else None),
        }

    def weightiest(self, segments: Sequence[int]) -> int:
        """The segment on which the windows lay most weight. The page opens on it."""
        weights = np.sum([*self.explanation.visual_windows, *self.explanation.audio_windows], 0)
        return int(weights[list(segments)].argmax())


def filmed_reel(video: str, picture: Footage, sound: Footage | None, sound_of: str | None) -> Reel:
    """With frames and sound."""
    seconds, segments = picture.info.seconds, picture.info.segments
    times = [clock(seconds[step]) for step in segments]
    return Reel(video, sound_of, len(seconds), segments, times, moments(picture, sound))


def blank_reel(video: str, sound_of: str | None, steps: int, segments: int) -> Reel:
    """For imported features, whose steps are taken for seconds."""
    kept = segment_steps(steps, segments)
    return Reel(video, sound_of, steps, kept, [*map(clock, kept)], [])


def write_cases(
    path: Path, template: str, cases: Sequence[Case], reels: Sequence[Reel], **context: object
) -> None:
    """Write a page that extends cases.html. It needs no other file."""
    write_page(path, template, cases=cases, reels=reels, width=WIDTH, height=HEIGHT, **context)
