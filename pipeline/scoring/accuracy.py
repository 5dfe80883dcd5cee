"""Top-1 accuracy, by question type, with its uncertainty. It needs only the standard library."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any, NamedTuple

from shrike_avqa.pipeline.data.questions import MODALITIES, Question
from shrike_avqa.pipeline.data.spelling import answer_key

OVERALL = "All"
Z = 1.959964  # 95% of a normal distribution lies within this many standard errors
_KINDS = ("Existential", "Counting", "Location", "Comparative", "Temporal")  # Table 1's order


class Tally(NamedTuple):
    """How many of a group of questions were answered rightly."""

    right: int
    questions: int

    @property
    def accuracy(self) -> float:
        """In percent, to the two places that papers give."""
        return round(100 * self.right / self.questions, 2)

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, in percent."""
        n, share = self.questions, self.right / self.questions
        reach = Z * math.sqrt(share * (1 - share) * n + Z**2 / 4)
        low, high = ((self.right + Z**2 / 2 + sign * reach) / (n + Z**2) for sign in (-1, 1))
        return round(100 * max(0, low), 2), round(100 * high, 2)


class Comparison(NamedTuple):
    """Two sets of answers to the same questions. Figures are the first's less the second's."""

    difference: float  # in points
    interval: tuple[float, float]
    only_first: int
    only_second: int
    p_value: float  # McNemar's exact test, two-sided


def marks(questions: Sequence[Question], answers: Sequence[str | None]) -> list[bool]:
    """Whether each answer is right. None is wrong."""
    pairs = zip(questions, answers, strict=True)
    return [given is not None and answer_key(given) == answer_key(q.answer) for q, given in pairs]


def tallies(questions: Sequence[Question], right: Sequence[bool]) -> dict[str, Tally]:
    """Each type, then its modality, in the order of the paper's Table 1; and last `OVERALL`."""
    counts: defaultdict[str, list[bool]] = defaultdict(list)
    for question, mark in zip(questions, right, strict=True):
        for group in {question.type, question.modality} - {""}:
            counts[group].append(mark)

    def place(group: str) -> tuple[int, int, str]:
        modality, _, kind = group.partition("/")
        return (
            (*MODALITIES, modality).index(modality),
            (*_KINDS, kind).index(kind) + (not kind),
            group,
        )

    ordered = {name: counts[name] for name in sorted(counts, key=place)} | {OVERALL: list(right)}
    return {name: Tally(sum(group), len(group)) for name, group in ordered.items()}


def summary(groups: dict[str, Tally]) -> dict[str, Any]:
    """The published form of a score."""
    accuracies = {name: tally.accuracy for name, tally in groups.items() if name != OVERALL}
    return {
        "accuracy": groups[OVERALL].accuracy,
        "questions": groups[OVERALL].questions,
        "by_modality": {name: value for name, value in accuracies.items() if name in MODALITIES},
        "by_type": {name: value for name, value in accuracies.items() if name not in MODALITIES},
    }


def compare(first: Sequence[bool], second: Sequence[bool]) -> Comparison:
    """A paired test: only the questions on which the two differ are evidence."""
    pairs = Counter(zip(first, second, strict=True))
    wins, losses, n = pairs[True, False], pairs[False, True], len(first)
    split, lead = wins + losses, (wins - losses) / n
    log_ways = math.lgamma(split + 1) - split * math.log(2)
    tail = sum(
        math.exp(log_ways - math.lgamma(k + 1) - math.lgamma(split - k + 1))
        for k in range(min(wins, losses) + 1)
    )
    reach = Z * math.sqrt((split / n - lead**2) / n)
    interval = round(100 * (lead - reach), 2), round(100 * (lead + reach), 2)
    return Comparison(round(100 * lead, 2), interval, wins, losses, min(1.0, 2 * tail))


def question_only(train: Sequence[Question], asked: Iterable[Question]) -> list[str]:
    """The commonest training answer to each question, or to its template where it is new."""

    by_text, by_template = (defaultdict[str, Counter[str]](Counter) for _ in range(2))
    overall: Counter[str] = Counter()
    for question in train:
        answer = answer_key(question.answer)
        by_text[question.question.casefold()][answer] += 1
        by_template[question.template.casefold()][answer] += 1
        overall[answer] += 1

    @cache
    def commonest(text: str, template: str) -> str:
        # Only the narrowest group's answers can win. A tie goes to the commoner in the wider.
        levels = [*filter(None, (by_text[text], by_template[template], overall))]
        return max(sorted(levels[0]), key=lambda answer: [level[answer] for level in levels])

    # All that is new shares one entry of the cache.
    keys = ((q.question.casefold(), q.template.casefold()) for q in asked)
    return [commonest(q if q in by_text else "", t if t in by_template else "") for q, t in keys]
