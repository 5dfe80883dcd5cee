"""The `plus` network's second half: it hears out the graphs, and learns when to trust them.

The network on the features soon knows its training set by heart, and beside it no graph would seem
worth trusting. So the two are trained apart, and `fit_pooling` weighs them on validation data.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F

WIDTH, STEPS, BATCH, LEARNING_RATE = 24, 600, 1024, 0.02
CAUTION = 6.0  # the weight of the squared parameters, against the loss of one sample


class Testimony(NamedTuple):
    """What the graphs say to N questions. Answers are numbered from 1, and 0 is none of them."""

    form: Tensor  # [N]: the kind of question; 0 for one that the graphs cannot settle
    said: Tensor  # [N]: the answer that is read off them
    cues: Tensor  # [N, C]: how plain the case is
    players: Tensor  # [N, P, F]: each one's place, entry, time and level, and part in the question
    votes: Tensor  # [N, P, 2]: the answers that are their instrument and their place


class Arbiter(nn.Module):
    """Logits for the answers, as the graphs' evidence and the prior of the kind of question."""

    def __init__(self, forms: int, answers: int, cues: int, traits: int) -> None:
        super().__init__()
        self.prior = nn.Parameter(torch.zeros(forms + 1, answers + 1))
        self.slips = nn.Parameter(torch.zeros(answers + 1, answers + 1))  # what is said for what
        self.form = nn.Parameter(0.1 * torch.randn(forms + 1, WIDTH))
        self.case = nn.Linear(cues, WIDTH)
        self.player = nn.Linear(traits, WIDTH)
        self.said = nn.Parameter(0.1 * torch.randn(answers + 1, WIDTH))
        self.trust, self.vote = nn.Linear(WIDTH, 1), nn.Linear(WIDTH, 2)
        self.hints = nn.Linear(WIDTH, answers + 1, bias=False)

    def forward(self, given: Testimony) -> Tensor:
        """`[N, 2, answers]`."""
        case = self.form[given.form] + self.said[given.said] + self.case(given.cues)
        players = (case[:, None] + self.player(given.players)).tanh()
        present = given.players.any(dim=2, keepdim=True)
        case = (case + (players * present).sum(dim=1) / 2).tanh()
        evidence = self.slips[given.said] + self.hints(case)
        evidence = evidence.scatter_add(1, given.said[:, None], self.trust(case))
        evidence = evidence.scatter_add(1, given.votes.flatten(1), self.vote(players).flatten(1))
        both = torch.stack([evidence, self.prior[given.form]], dim=1)[..., 1:]
        return both * (given.form > 0)[:, None, None]


def fit_arbiter(arbiter: Arbiter, given: Testimony, answers: Tensor) -> None:
    """On the training split, whose graphs are no better than any other's."""
    rows = (given.form > 0).nonzero()[:, 0]
    optimiser = torch.optim.Adam(arbiter.parameters())
    for step in range(STEPS if len(rows) else 0):
        batch = rows[torch.randperm(len(rows))[:BATCH]]
        logits = arbiter(Testimony(*(part[batch] for part in given))).sum(dim=1)
        size = sum(p.square().sum() for name, p in arbiter.named_parameters() if name != "prior")
        penalty = CAUTION * size + 0.02 * arbiter.prior.square().sum()
        optimiser.param_groups[0]["lr"] = LEARNING_RATE * (1 - step / STEPS)
        optimiser.zero_grad()
        (F.cross_entropy(logits, answers[batch]) + penalty / len(rows)).backward()
        optimiser.step()


def fit_pooling(opinions: Tensor, answers: Tensor, start: tuple[float, ...]) -> list[float]:
    """Weights for the logits `[N, opinions, answers]`, under which their sum is calibrated.

    With few samples, or none, they stay near `start`. With one opinion this is a temperature.
    """
    first = torch.tensor(start, dtype=torch.float64)
    weights = first.clone().requires_grad_()
    optimiser = torch.optim.LBFGS([weights], max_iter=100, line_search_fn="strong_wolfe")

    def loss() -> Tensor:
        optimiser.zero_grad()
        total = F.cross_entropy(weights @ opinions.double(), answers, reduction="sum")
        (mean := (total + 4 * (weights - first).square().sum()) / (1 + len(answers))).backward()
        return mean

    optimiser.step(loss)
    # No opinion counts against itself, and the network's still orders what the others do not know.
    return [max(round(weight, 4), 0.01 * (not n)) for n, weight in enumerate(weights.tolist())]
