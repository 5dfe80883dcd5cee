"""Answers with their reasons: the report's Answers page, and `shrike ask --explain`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shrike_avqa.features.video.timeline import clock, segment_steps
from shrike_avqa.pipeline.fitting.feature_set import Recording
from shrike_avqa.pipeline.fitting.networks import TrainedModel
from shrike_avqa.pipeline.fitting.samples import StoredFeatures
from shrike_avqa.pipeline.inference.answers import Answer, Guess
from shrike_avqa.pipeline.inference.explanation import Explanation, explain
from shrike_avqa.pipeline.inference.model import Model, consulted
from shrike_avqa.pipeline.report.catalogue import VideoIndex
from shrike_avqa.pipeline.report.grading import Graded
from shrike_avqa.pipeline.report.media import Footage, Moment, moments
from shrike_avqa.pipeline.report.pages import write_page
from shrike_avqa.pipeline.report.windows import HEIGHT, WIDTH, Lane, draw_lane
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.workspace.paths import Workspace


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
    graded: Graded | None = None  # where the true answer is known
    rival: Explanation | None = None
    reason: str | None = None  # why there is no answer

    @property
    def lanes(self) -> dict[str, Lane]:
        """The windows of each stream, if the network has any."""
        rival = self.rival.windows if self.rival else {}
        return {name: draw_lane(w, rival.get(name)) for name, w in self.explanation.windows.items()}

    def weightiest(self, segments: Sequence[int]) -> int:
        """The segment on which the windows lay most weight. The page opens on it."""
        rows = [expert for stream in self.explanation.windows.values() for expert in stream]
        return int(np.sum(rows, 0)[list(segments)].argmax()) if rows else 0


def filmed_reel(video: str, picture: Footage, sound: Footage | None, sound_of: str | None) -> Reel:
    """With frames and sound."""
    seconds, segments = picture.info.seconds, picture.info.segments
    times = [clock(seconds[step]) for step in segments]
    return Reel(video, sound_of, len(seconds), segments, times, moments(picture, sound))


def write_cases(
    path: Path, template: str, cases: Sequence[Case], reels: Sequence[Reel], **context: object
) -> None:
    """Write a page that extends cases.html. It needs no other file."""
    write_page(path, template, cases=cases, reels=reels, width=WIDTH, height=HEIGHT, **context)


def explain_examples(
    workspace: Workspace,
    model: TrainedModel,
    index: VideoIndex,
    examples: Sequence[Graded],
    display: Display,
) -> tuple[list[Case], list[Reel]]:
    """A case for each example, and a reel for each recording that they are about."""
    card = model.card
    stored = StoredFeatures(workspace, card.recipe, card.text_encoder, card.sampling.segments)
    located = stored.features.locate([graded.question for graded in examples], "report", display)
    if not located.rows:
        return [], []
    corpus, (samples,) = stored.gather([located], card.answers, model.runtime.device)
    cases = []
    reels: dict[Recording, Reel] = {}
    explanations = explain(model, corpus, samples, consulted(model, workspace, located.questions))
    for row, recording, found in zip(located.rows, located.recordings, explanations, strict=True):
        if recording not in reels:
            reels[recording] = _reel(index, recording, found.steps, card.sampling.segments)
        graded = examples[row]
        cases.append(Case(graded.question.question, [*reels].index(recording), found, graded))
    return cases, [*reels.values()]


def _reel(index: VideoIndex, recording: Recording, steps: int, segments: int) -> Reel:
    picture, sound = map(index.footage, recording)
    sound_of = None if recording.sound == recording.picture else recording.sound
    # Imported features of another length were taken at other moments than the clip's.
    if picture and len(picture.info.seconds) == steps:
        return filmed_reel(recording.picture, picture, sound, sound_of)
    kept = segment_steps(steps, segments)
    return Reel(recording.picture, sound_of, steps, kept, [*map(clock, kept)], [])


def write_explained(
    path: Path, video: Path, answers: Sequence[Answer], model: Model, rival: Model | None
) -> None:
    """One file that shows why `model` answers as it does, with the segments' frames and sound."""
    seen, questions = model.watch(video), [answer.question for answer in answers]
    footage, ours = (
        Footage(seen.info, seen.clip),
        explain(model.trained, *model.encode(seen, questions)),
    )
    # Two models may differ in their encoders, so each watches the video in its own way.
    theirs = explain(rival.trained, *rival.encode(video, questions)) if rival else None
    cases = []
    for n, (question, answer, confidence, others, reason, _) in enumerate(answers):
        given = ours[n]._replace(guesses=[Guess(answer, confidence), *others] if answer else [])
        cases.append(Case(question, 0, given, rival=theirs[n] if theirs else None, reason=reason))
    path.parent.mkdir(parents=True, exist_ok=True)
    context = {"card": model.card, "rival": rival and rival.card, "has_sound": seen.info.has_sound}
    write_cases(
        path, "explained.html", cases, [filmed_reel(video.name, footage, footage, None)], **context
    )
