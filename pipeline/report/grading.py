"""The evaluated questions beside the model's answers: what it confuses, and which to show."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, islice, zip_longest
from random import Random
from typing import NamedTuple

from shrike_avqa.pipeline.data.questions import Question
from shrike_avqa.pipeline.data.spelling import answer_key
from shrike_avqa.pipeline.data.splits import read_split
from shrike_avqa.pipeline.scoring.accuracy import marks
from shrike_avqa.pipeline.scoring.evaluation import Details
from shrike_avqa.pipeline.scoring.predictions import read_predictions
from shrike_avqa.pipeline.workspace.paths import Workspace


class Graded(NamedTuple):
    """A question that the model answered."""

    split: str
    question: Question
    given: str
    right: bool


class Confusion(NamedTuple):
    """One wrong answer to one type of question."""

    type: str
    truth: str
    given: str
    times: int
    example: str  # the first such question


def read_graded(workspace: Workspace, details: Details) -> dict[str, list[Graded]]:
    """Each evaluated split, the test sets first. Questions without a video are left out."""
    splits = {}
    for name in sorted(details.splits, key=lambda name: name == "val"):
        questions = read_split(workspace, name)
        path = workspace.made("evaluate", "evaluation", "predictions", f"{name}.jsonl")
        answers = read_predictions(path, questions, own=True)
        rows = zip(questions, answers, marks(questions, answers), strict=True)
        splits[name] = [Graded(name, asked, given, right) for asked, given, right in rows if given]
    return splits


def confusions(split: Sequence[Graded], count: int) -> list[Confusion]:
    """The commonest mistakes, commonest first."""
    groups: defaultdict[tuple[str, str, str], list[Question]] = defaultdict(list)
    for _, question, given, right in split:
        if not right:
            groups[question.type, answer_key(question.answer), answer_key(given)].append(question)
    found = [Confusion(*key, len(asked), asked[0].question) for key, asked in groups.items()]
    return sorted(found, key=lambda confusion: -confusion.times)[:count]


def draw_examples(splits: dict[str, list[Graded]], count: int) -> list[Graded]:
    """Right and wrong answers of each type in turn, from the test sets, or else from validation.

    They are drawn at random, with a fixed seed, so that they flatter nothing.
    """
    random, drawn = Random(0), []
    for name in [name for name in splits if name != "val"] or splits:
        groups: defaultdict[tuple[str, bool], list[Graded]] = defaultdict(list)
        for graded in splits[name]:
            groups[graded.question.type, not graded.right].append(graded)
        samples = [random.sample(g, min(count, len(g))) for _, g in sorted(groups.items())]
        drawn.append(_in_turns(samples, count))
    return _in_turns(drawn, count)


def _in_turns(lists: Sequence[Sequence[Graded]], count: int) -> list[Graded]:
    return list(islice(filter(None, chain.from_iterable(zip_longest(*lists))), count))
