import pytest
import torch

from shrike_avqa.models import arbiter as plus


def draw(logits):
    return torch.multinomial(logits.softmax(dim=1), 1)[:, 0]


def test_pooling_finds_the_weights_that_made_the_answers():
    torch.manual_seed(0)
    opinions = 3 * torch.randn(6000, 3, 5)
    answers = draw(torch.tensor([0.25, 1.0, 0.0]) @ opinions)
    assert plus.fit_pooling(opinions, answers, (1, 1, 1)) == pytest.approx([0.25, 1, 0], abs=0.04)
    assert plus.fit_pooling(opinions[:0], answers[:0], (0.3, 1, 1)) == [0.3, 1, 1]


def test_the_arbiter_learns_for_which_questions_the_graphs_are_right():
    torch.manual_seed(0)
    count = 900
    form, answers = torch.randint(3, (count,)), torch.randint(4, (count,))
    said = torch.where(form == 1, answers, torch.randint(4, (count,))) + 1
    nobody = torch.zeros(count, 1, 1), torch.zeros(count, 1, 2, dtype=torch.long)
    given = plus.Testimony(form, said, torch.zeros(count, 1), *nobody)
    plus.fit_arbiter(arbiter := plus.Arbiter(2, 4, 1, 1), given, answers)

    trust = arbiter(given).sum(dim=1).softmax(dim=1).gather(1, said[:, None] - 1)[:, 0]
    assert trust[form == 1].mean() > 0.85
    assert trust[form == 2].mean().item() == pytest.approx(0.25, abs=0.08)
    assert not arbiter(given)[form == 0].any()
