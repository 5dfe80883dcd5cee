"""Answers that are read off a workspace's graphs, and how often they agree with people's."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

from shrike_avqa.annotation.reading.band import Band, read_band
from shrike_avqa.annotation.reading.consulting import Consulted, consult
from shrike_avqa.pipeline.data.graphs import Graphs
from shrike_avqa.pipeline.data.questions import Question
from shrike_avqa.pipeline.data.splits import seeded_order
from shrike_avqa.pipeline.scoring.accuracy import Tally, marks, question_only
from shrike_avqa.pipeline.work.display import Table
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import Record

SHOWN = 10
NO_GRAPHS = Band((), (), False, 0)


def consult_graphs(
    workspace: Workspace,
    questions: Sequence[Question],
    shuffle: int | None = None,
    corrected: bool = False,
) -> list[Consulted]:
    """`shuffle` seeds a control, in which each video has another's graphs.

    Unless asked for, corrections are left out where the annotator ran: a new video has none.
    Graphs are of a video's own sound, so they are not asked about one that is given another's.
    """
    graphs, instruments = Graphs(workspace), workspace.settings.annotate.vocabulary.instruments
    ids = [graphs.ids.find(question.video_id) for question in questions]
    order = seeded_order({id for id in ids if id and id in graphs}, shuffle or 0)
    source = dict(zip(order, order if shuffle is None else order[1:] + order[:1], strict=True))

    @cache
    def band(id: str | None) -> Band:
        if id not in source:
            return NO_GRAPHS
        own = None if corrected else graphs.uncorrected(source[id])
        return read_band(own if own and own.annotator else graphs.read(source[id]))

    def is_own(question: Question, id: str | None) -> bool:
        return not question.sound_id or graphs.ids.find(question.sound_id) == id

    return [
        consult(question.question, band(id if is_own(question, id) else None), instruments)
        for question, id in zip(questions, ids, strict=True)
    ]


def graph_only(
    workspace: Workspace, questions: Sequence[Question], train: Sequence[Question]
) -> list[str]:
    """The graphs' best guess, or where they have none the commonest training answer."""
    pairs = zip(consult_graphs(workspace, questions), question_only(train, questions), strict=True)
    return [found.reading.answer or usual for found, usual in pairs]


class Row(Record):
    """Questions of one template."""

    questions: int
    answered: int
    agreed: int


class Dispute(Record):
    """A video whose graphs and questions disagree."""

    video_id: str
    answered: int
    disagreed: int
    example: str


class Verdicts(Record):
    """How a workspace's graphs fare against people's answers."""

    overall: Row
    by_template: dict[str, Row]
    disputed: list[Dispute]
    without_graphs: int  # questions, which are left out


def verdicts(workspace: Workspace, questions: Sequence[Question]) -> Verdicts:
    """A guess counts: a question about a player whom the graphs lack tests them too."""
    pairs = zip(questions, consult_graphs(workspace, questions, corrected=True), strict=True)
    given = [(question, found.reading.answer) for question, found in pairs if found.band.seconds]
    right = marks([question for question, _ in given], [answer for _, answer in given])
    templates, videos = defaultdict(list), defaultdict(list)
    for (question, answer), agrees in zip(given, right, strict=True):
        templates[question.template].append(mark := agrees if answer else None)
        if answer:
            example = f"{question.question} {question.answer}; the graphs say {answer}"
            videos[question.video_id].append("" if mark else example)

    def row(found: list[bool | None]) -> Row:
        answered = len(found) - found.count(None)
        return Row(questions=len(found), answered=answered, agreed=found.count(True))

    disputes = [
        Dispute(video_id=id, answered=len(own), disagreed=len(wrong), example=wrong[0])
        for id, own in videos.items()
        if (wrong := [*filter(None, own)])
    ]
    # The lower end of the interval, so that one question of one does not head the list.
    disputes.sort(key=lambda video: -Tally(video.disagreed, video.answered).interval[0])
    return Verdicts(
        overall=row([mark for found in templates.values() for mark in found]),
        by_template={template: row(templates[template]) for template in sorted(templates)},
        disputed=disputes[:SHOWN],
        without_graphs=len(questions) - len(given),
    )


def verdict_tables(found: Verdicts, title: str) -> list[Table]:
    """By template, and then the videos."""

    def cells(row: Row) -> tuple[str, ...]:
        share = f"{Tally(row.agreed, row.answered).accuracy:.1f}" if row.answered else "cannot tell"
        return f"{row.questions:,}", f"{row.answered:,}", share

    rows = [
        (name, *cells(row)) for name, row in (found.by_template | {"All": found.overall}).items()
    ]
    lacking = found.without_graphs
    note = f"Left out: {lacking:,} about videos with no graphs." if lacking else ""
    videos = [(v.video_id, v.example, f"{v.disagreed} of {v.answered}") for v in found.disputed]
    tables = [
        Table(title, ("Template", "Questions", "Answered", "Agree (%)"), rows, note),
        Table("Most disputed", ("Video", "For example", "Disagree"), videos, labels=2),
    ]
    return [table for table in tables if table.rows]
