"""What is said to a question, and saying it from a video's graphs alone."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from shrike_avqa.annotation.reading.band import Band, read_band
from shrike_avqa.annotation.reading.consulting import Consulted, consult
from shrike_avqa.annotation.schema import Annotation, AnnotatorInfo
from shrike_avqa.features.video.timeline import ClipInfo
from shrike_avqa.pipeline.data.graphs import Graphs
from shrike_avqa.pipeline.data.questions import clean_questions
from shrike_avqa.pipeline.data.videos import find_videos
from shrike_avqa.pipeline.tasks.annotate import AnnotateTask
from shrike_avqa.pipeline.tasks.single import annotate_clip, clipped, fill_cache
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.settings import Settings


class Guess(NamedTuple):
    """An answer and the probability that it is right."""

    answer: str
    confidence: float


class Answer(NamedTuple):
    """What is said to one question."""

    question: str
    answer: str | None
    confidence: float  # the probability that it is right
    runners_up: list[Guess]
    reason: str | None = None  # why there is no answer
    evidence: str | None = None  # what the scene graphs show, where they were read


class ReadVideo(NamedTuple):
    """A video as its graphs show it."""

    info: ClipInfo
    clip: bytes
    band: Band
    annotator: AnnotatorInfo | None


def answer_of(question: str, found: Consulted, guess: bool = False) -> Answer:
    """With `guess`, as for a benchmark, there is an answer wherever the graphs suggest one."""
    reading, evidence = found.reading, found.evidence
    if reading.answer is None or (reading.reason and not guess):
        return Answer(question, None, 0.0, [], reading.reason, evidence)
    other = {"yes": "no", "no": "yes"}.get(reading.answer)
    rest = [Guess(other, round(1 - found.confidence, 4))] if other else []
    return Answer(question, reading.answer, found.confidence, rest, None, evidence)


class Reader:
    """Answers as a `Model` does, with no training."""

    def __init__(self, settings: Settings, display: Display, home: Workspace | None = None) -> None:
        """The corrections of `home` are laid over the graphs of its own videos."""
        self.settings, self._display, self._home = settings, display, home

    def prepare(self, videos: Sequence[Path], display: Display) -> dict[Path, str]:
        """Work on many videos at once, to be asked about later. Gives why each that failed did."""
        task = AnnotateTask(run=self.settings.run, settings=self.settings.annotate)
        return fill_cache(videos, self.settings.clip.sampling, task, None, display)

    def watch(self, video: str | Path) -> ReadVideo:
        """Decode and annotate a file with the stages' own tasks, and their cache."""
        settings, display = self.settings, self._display
        with clipped(Path(video), settings.clip.sampling, settings.run, display) as clip:
            made = annotate_clip(Path(video), clip, settings.annotate, settings.run, display)
            band = read_band(self._corrected(made, Path(video)))
            return ReadVideo(clip.entry, clip.path.read_bytes(), band, made.annotator)

    def _corrected(self, made: Annotation, video: Path) -> Annotation:
        if not (self._home and any(self._home.corrections.glob("[!.]*"))):
            return made
        graphs, id = Graphs(self._home), made.video_id
        own = find_videos(self._home.videos).videos.get(id) if id in graphs.corrections else None
        return graphs.lay(graphs.corrections[id], made) if own and own.samefile(video) else made

    def ask(
        self, video: str | Path | ReadVideo, questions: Sequence[str], guess: bool = False
    ) -> list[Answer]:
        """An answer to each question."""
        texts, names = clean_questions(questions), self.settings.annotate.vocabulary.instruments
        band = (video if isinstance(video, ReadVideo) else self.watch(video)).band
        pairs = zip(questions, texts, strict=True)
        return [answer_of(typed, consult(text, band, names), guess) for typed, text in pairs]
