"""The fast networks against the plain equations."""

from dataclasses import replace
from itertools import permutations

import pytest
import torch
from scipy.interpolate import BSpline
from torch.nn import functional as F
from torch.testing import assert_close

from shrike_avqa.models.attention import Attention, FewQueryAttention
from shrike_avqa.models.experts import KanExperts, make_experts
from shrike_avqa.models.graph_loss import GraphTargets, count_hits, hungarian_loss, match
from shrike_avqa.models.splines import pooled_terms
from tests.models import networks as small
from tests.reference import shrike as plain


def assert_same_gradients(ours, theirs, inputs):
    pairs = zip(*(torch.autograd.grad(loss, inputs) for loss in (ours, theirs)), strict=True)
    for got, expected in pairs:
        assert_close(got, expected, atol=2e-5 * max(1.0, float(expected.abs().max())), rtol=1e-4)


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize(
    ("expert", "scene_graph"), [("kan", True), ("kan", False), ("mlp", True), ("wide_mlp", True)]
)
def test_answerer_equals_the_equations(expert, scene_graph, training):
    model = replace(small.MODEL, scene_graph=scene_graph, dropout=0.0)
    network = small.answerer(model, expert=expert).train(training)
    batch = small.videos([9, 1, 5]), small.questions([3, 6, 4]), small.triplets([4, 1, 3])
    batch = batch if scene_graph else (*batch[:2], None)
    weights = dict(network.named_parameters())

    ours = network(*batch).logits
    theirs = plain.PlainAnswerer(weights, model.heads).logits(*batch, small.ANSWER.top_k)

    assert_close(ours, theirs, atol=2e-5, rtol=1e-4)
    losses = (F.cross_entropy(logits, torch.tensor([0, 3, 5])) for logits in (ours, theirs))
    assert_same_gradients(*losses, list(weights.values()))


def test_decoder_and_its_loss_equal_the_equations():
    network, segments = small.decoder(), small.videos([4, 2, 3])
    targets = small.targets(segments.mask.clone())
    targets.mask[0, 1] = False  # a failed segment
    weights = dict(network.named_parameters())
    oracle = plain.PlainDecoder(weights, small.MODEL.heads)

    triplets = network(segments)
    ours = hungarian_loss(network.classify(triplets), targets, 0.3)
    theirs = oracle.loss(segments, targets, network.classes, 0.3)

    assert_close(triplets.features, oracle.triplet_features(segments), atol=2e-5, rtol=1e-4)
    assert_close(ours, theirs)
    assert_same_gradients(ours, theirs, list(weights.values()))


def test_splines_equal_scipys_on_and_off_the_grid():
    knots = torch.linspace(-2.2, 2.2, 12)
    x = torch.cat([torch.linspace(-4, 4, 401), knots, torch.tensor([-1e4, 1e4])])
    ours = pooled_terms(x[None, None, None], torch.ones(1, 1, 1))[0, 0, 0]
    assert_close(ours[0], F.silu(x))
    for k, row in enumerate(ours[1:]):
        spline = BSpline.basis_element(knots[k : k + 5].numpy(), extrapolate=False)
        assert_close(row, torch.tensor(spline(x.numpy())).nan_to_num().float())


@pytest.mark.parametrize("seed", range(4))
def test_pooled_kans_equal_one_kan_a_step(seed):
    torch.manual_seed(seed)
    experts = KanExperts(8, 3)
    torch.nn.init.normal_(experts.coefficients)
    x = (2 * torch.randn(2, 2, 7, 8)).requires_grad_()
    weights = torch.rand(2, 3, 7, requires_grad=True)

    ours = experts(x, weights)
    theirs = torch.stack(
        [plain.kan_experts(experts.coefficients, s, weights) for s in x.unbind(1)], 1
    )

    assert_close(ours, theirs, atol=1e-4, rtol=1e-4)
    assert_same_gradients(
        ours.square().mean(), theirs.square().mean(), [x, weights, experts.coefficients]
    )


def test_the_wide_mlp_has_as_many_weights_as_the_kan():
    sizes = [
        sum(p.numel() for p in make_experts(k, 512, 7).parameters()) for k in ("kan", "wide_mlp")
    ]
    assert sizes[1] == pytest.approx(sizes[0], rel=0.002)


def test_folded_attention_equals_the_ordinary_one():
    torch.manual_seed(0)
    ordinary, folded = Attention(small.MODEL).eval(), FewQueryAttention(small.MODEL).eval()
    folded.load_state_dict(ordinary.state_dict())
    inputs = torch.randn(3, 2, 24), torch.randn(3, 7, 24), small.mask_of([7, 1, 4])
    assert_close(folded(*inputs), ordinary(*inputs))


def test_the_match_is_the_cheapest_of_all_permutations():
    torch.manual_seed(0)
    costs = torch.rand(2, 3, 4, 4)
    found = costs.gather(-1, match(costs)[..., None]).sum(dim=(-1, -2))
    every = torch.stack([costs[..., range(4), order].sum(-1) for order in permutations(range(4))])
    assert_close(found, every.amin(dim=0))


def test_hits_count_repeats_and_skip_masked_segments():
    a, b, none = [1, 1, 2], [2, 3, 1], [0, 0, 0]
    predicted = torch.tensor([[[a, a, a, b], [a, a, a, a]]])
    wanted = torch.tensor([[[a, none, a, none], [a, a, a, a]]])
    counts = count_hits(predicted, GraphTargets(wanted, torch.tensor([[True, False]])))
    assert counts.tolist() == [2, 4, 2]
