"""From a network's probabilities, and for `plus` the graphs, to calibrated ones."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from shrike_avqa.annotation.reading.consulting import Consulted
from shrike_avqa.models.arbiter import Arbiter, fit_arbiter, fit_pooling
from shrike_avqa.pipeline.data.cards import Pooling
from shrike_avqa.pipeline.fitting.testimony import CUES, TRAITS, form_of, testimony

UNCHECKED = (0.3, 1.0, 0.7)  # the pooling where there is no validation split


class Judge(NamedTuple):
    """Without an arbiter it is a temperature, which changes no answer."""

    pooling: Pooling
    answers: Sequence[str]
    arbiter: Arbiter | None

    def weigh(self, probabilities: Tensor, found: Sequence[Consulted]) -> Tensor:
        """`[N, answers]`. `found` has an entry a row if there is an arbiter."""
        opinions, is_read = self.opinions(probabilities, found)
        alone, with_graphs = torch.tensor([self.pooling.alone, 0, 0]), self.pooling.with_graphs
        weights = torch.where(is_read[:, None], torch.tensor(with_graphs), alone)
        return torch.einsum("no,noa->na", weights, opinions).softmax(dim=1)

    @torch.no_grad()
    def opinions(self, probabilities: Tensor, found: Sequence[Consulted]) -> tuple[Tensor, Tensor]:
        """The network's logits and the arbiter's, `[N, 3, answers]`; and where the graphs speak."""
        own = probabilities.clamp(min=1e-30).log()[:, None]
        if self.arbiter is None or not found:
            return own.expand(-1, 3, -1), torch.zeros(len(own), dtype=torch.bool)
        given = testimony(found, self.pooling.forms, self.answers)
        return torch.cat([own, self.arbiter(given)], dim=1), given.form > 0


def build_arbiter(pooling: Pooling, answers: Sequence[str]) -> Arbiter:
    """With random weights."""
    return Arbiter(len(pooling.forms), len(answers), CUES, TRAITS)


def train_judge(answers: Sequence[str], found: Sequence[Consulted], truth: Tensor) -> Judge:
    """From what the graphs say to the training questions; with none, there is no arbiter."""
    forms = tuple(sorted({form_of(one.query) for one in found if one.query}))
    pooling = Pooling(forms=forms, with_graphs=UNCHECKED)
    if not found:
        return Judge(pooling, answers, None)
    arbiter = build_arbiter(pooling, answers)
    fit_arbiter(arbiter, testimony(found, forms, answers), truth)
    return Judge(pooling, answers, arbiter)


def calibrated(
    judge: Judge, probabilities: Tensor, found: Sequence[Consulted], truth: Tensor
) -> Judge:
    """With the pooling that fits the validation questions, whose answers are `truth`."""
    (opinions, is_read), known = judge.opinions(probabilities, found), truth >= 0
    (alone,) = fit_pooling(opinions[known & ~is_read, :1], truth[known & ~is_read], (1.0,))
    together = fit_pooling(opinions[known & is_read], truth[known & is_read], UNCHECKED)
    pooling = Pooling(forms=judge.pooling.forms, alone=alone, with_graphs=tuple(together))
    return judge._replace(pooling=pooling)
