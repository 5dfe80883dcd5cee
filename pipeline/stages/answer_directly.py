"""Stage `answer_directly`: the annotator's model answers the test questions itself (Table 4)."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path

from shrike_avqa.annotation.backends import registry
from shrike_avqa.annotation.backends.interface import Answerer, Moment
from shrike_avqa.features.prefetch import prefetch
from shrike_avqa.features.video.stored import read_clip
from shrike_avqa.pipeline.data.encoded import read_index, read_split
from shrike_avqa.pipeline.data.manifest import clip_path, read_manifest
from shrike_avqa.pipeline.data.questions import answer_list
from shrike_avqa.pipeline.data.videos import Ids
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.scoring.accuracy import marks, summary, tallies
from shrike_avqa.pipeline.stages.annotate import (
    DECODING_THREADS,
    REPLIES,
    AnnotateStep,
    pack_replies,
    read_moments,
)
from shrike_avqa.pipeline.stages.rejects import report_rejects
from shrike_avqa.pipeline.work.cache import make_key
from shrike_avqa.pipeline.work.process import process
from shrike_avqa.pipeline.work.step import Item, Problem
from shrike_avqa.pipeline.workspace.paths import Workspace


class AnswerStep(AnnotateStep):
    """An item is one question. The model sees the video's segments, and must pick an answer."""

    name = "answer"
    unit = "question"

    answers: list[str]

    def identity(self) -> object:
        return registry.answerer_identity(self.settings, self.answers)

    @cached_property
    def answerer(self) -> Answerer:
        return registry.load_answerer(self.settings, self.resources, self.answers)

    def compute(self, items: Sequence[Item]) -> Iterator[bytes | Problem]:
        for reply in self.answerer.answer(prefetch(_read_question, items, DECODING_THREADS)):
            yield pack_replies([reply])


def _read_question(item: Item) -> tuple[list[Moment], str]:
    moments = read_moments(item)
    if item.sound_path:
        sound = read_clip(Path(item.sound_path)).sound
        pairs = zip(moments, item.steps, strict=True)
        moments = [Moment(moment.frame, sound[step % len(sound)]) for moment, step in pairs]
    return moments, item.question


def run(workspace: Workspace, monitor: Monitor) -> None:
    """Write direct/metrics.json. A question with no video or no reply counts as wrong."""
    answers = answer_list(read_split(workspace, "train"))
    step = AnswerStep(
        run=workspace.settings.run, settings=workspace.settings.annotate, answers=answers
    )
    tests = [name for name in read_index(workspace).splits if name not in ("train", "val")]
    metrics = {name: _score(workspace, step, name, monitor) for name in tests}
    workspace.artifact("direct", "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")


def _score(workspace: Workspace, step: AnswerStep, split: str, monitor: Monitor) -> object:
    clips, questions = read_manifest(workspace).videos, read_split(workspace, split)
    known, identity, items = Ids(clips), make_key(step.name, step.identity()), []
    for row, question in enumerate(questions):
        picture, sound = (known.find(id or question.video_id) for id in ("", question.sound_id))
        if picture and sound:
            item = Item(
                id=str(row),
                path=str(clip_path(workspace, picture)),
                key=make_key(identity, clips[picture].key, clips[sound].key, question.question),
                steps=clips[picture].segments,
                question=question.question,
                sound_path="" if sound == picture else str(clip_path(workspace, sound)),
            )
            items.append(item)
    given: list[str | None] = [None] * len(questions)

    def publish(item: Item, result: bytes) -> None:
        given[int(item.id)] = REPLIES.validate_json(result)[0].reply

    problems = process(step, items, publish, monitor, workspace.root)
    reasons = {questions[int(row)].origin: reason for row, reason in problems.items()}
    report_rejects(reasons, len(items), workspace.settings.clip.max_rejected, "", monitor)
    monitor.say(f"{split}: {given.count(None):,} of {len(questions):,} questions got no answer.")
    return summary(tallies(questions, marks(questions, given)))
