"""`shrike ask --explain`: one file that shows why a model answered as it did."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from shrike_avqa.pipeline.answering.explanation import Explanation
from shrike_avqa.pipeline.answering.video import EncodedVideo
from shrike_avqa.pipeline.report.answers import Case, filmed_reel, write_cases
from shrike_avqa.pipeline.report.media import Footage
from shrike_avqa.pipeline.training.cards import AnswerModelCard


class Account(NamedTuple):
    """What one model makes of the questions."""

    card: AnswerModelCard
    explanations: list[Explanation]


def write_explained(
    path: Path,
    name: str,
    video: EncodedVideo,
    questions: Sequence[str],
    ours: Account,
    rival: Account | None = None,
) -> None:
    """The page holds the frames and the sound of the video's segments."""
    footage = Footage(video.info, video.clip)
    cases = [
        Case(question, 0, ours.explanations[row], rival=rival.explanations[row] if rival else None)
        for row, question in enumerate(questions)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    write_cases(
        path,
        "explained.html",
        cases,
        [filmed_reel(name, footage, footage, None)],
        card=ours.card,
        rival=rival.card if rival else None,
        has_sound=video.info.has_sound,
    )
