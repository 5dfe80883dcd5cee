"""Answer a whole question file about a folder of videos, outside any workspace."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.questions import Question
from shrike_avqa.pipeline.data.videos import Ids, find_videos, video_id
from shrike_avqa.pipeline.inference.answers import Answer, Reader
from shrike_avqa.pipeline.work.display import Display

if TYPE_CHECKING:
    from shrike_avqa.pipeline.inference.model import Model


def answer_all(
    questions: Sequence[Question], folder: Path, answerer: "Model | Reader", display: Display
) -> list[Answer]:
    """Nothing is declined that can be guessed, since a benchmark counts that as wrong."""
    videos, refused = find_videos(folder)
    known, rows = Ids(videos, map(video_id, refused)), defaultdict(list)
    answers: dict[int, Answer] = {}

    def decline(row: int, reason: str) -> None:
        answers[row] = Answer(questions[row].question, None, 0.0, [], reason)

    for row, question in enumerate(questions):
        if (id := known.find(question.video_id)) is None:
            decline(row, f"In {folder.name} {known.why_not(question.video_id)}.")
        elif question.sound_id and known.find(question.sound_id) != id:
            decline(row, "It pairs a picture with another video's sound, which only evaluate does.")
        else:
            rows[videos[id]].append(row)
    if not rows:
        raise InputError(f"No question is about a video that is here. {answers[0].reason}")

    failed = answerer.prepare([*rows], display)
    with display.progress("predict", len(rows), "videos") as advance:
        for done, (video, own) in enumerate(rows.items(), 1):
            if video in failed:
                for row in own:
                    decline(row, f"{video.name} cannot be used: {failed[video]}")
            else:
                found = answerer.ask(video, [questions[row].question for row in own], guess=True)
                answers |= zip(own, found, strict=True)
            advance(done)
    return [answers[row] for row in range(len(questions))]
