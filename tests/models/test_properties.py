"""What must hold of the networks whatever their weights."""

from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F
from torch.testing import assert_close

from shrike_avqa.models.graph_loss import hungarian_loss
from shrike_avqa.models.temporal import gaussian_windows
from tests.models import networks as small

MODELS = pytest.mark.parametrize("model", [small.MODEL, small.PLUS], ids=["paper", "plus"])


def alone(batch, row):
    """One sample, with no padding at all."""
    length = int(batch.mask[row].sum())
    keep_whole = {"sentence"}
    parts = batch._asdict().items()
    return type(batch)(
        *(t[row : row + 1] if n in keep_whole else t[row : row + 1, :length] for n, t in parts)
    )


@MODELS
@pytest.mark.parametrize("seed", range(3))
def test_an_answer_depends_neither_on_its_batch_nor_on_padding(model, seed):
    network = small.answerer(model)
    torch.manual_seed(seed)
    steps, words, segments = (torch.randint(1, most + 1, (5,)).tolist() for most in (12, 8, 4))
    batch = small.videos(steps), small.questions(words), small.triplets(segments)
    together = network(*batch).logits
    for row in range(5):
        assert_close(
            network(*(alone(part, row) for part in batch)).logits[0],
            together[row],
            atol=2e-5,
            rtol=1e-4,
        )


@MODELS
def test_a_graph_depends_neither_on_its_batch_nor_on_padding(model):
    network, lengths = small.decoder(model), [4, 1, 3]
    segments = small.videos(lengths)
    together = network(segments).features
    for row, length in enumerate(lengths):
        assert_close(
            network(alone(segments, row)).features[0], together[row, :length], atol=2e-5, rtol=1e-4
        )


@MODELS
def test_every_parameter_gets_a_gradient(model):
    answerer, decoder, segments = small.answerer(model), small.decoder(model), small.videos([4, 3])
    logits = answerer(small.videos([9, 6]), small.questions([4, 5]), small.triplets([4, 3])).logits
    F.cross_entropy(logits, torch.tensor([1, 2])).backward()
    hungarian_loss(
        decoder.classify(decoder(segments)), small.targets(segments.mask), 0.3
    ).backward()
    for name, parameter in (*answerer.named_parameters(), *decoder.named_parameters()):
        assert parameter.grad.abs().max() > 1e-7, name


def test_sound_reaches_the_decoder():
    network, segments = small.decoder(), small.videos([4])
    louder = segments._replace(audio=segments.audio + 1)
    assert (network(segments).features - network(louder).features).abs().max() > 0.01


@pytest.mark.parametrize(
    ("control", "hidden"),
    [("sound", ("audio", "loudness")), ("picture", ("visual", "tokens", "centres", "areas"))],
)
def test_a_control_hides_its_whole_modality(control, hidden):
    model = replace(small.PLUS, **{control: False})
    answerer, decoder = small.answerer(model), small.decoder(model)
    one, other, question = small.videos([4]), small.videos([4]), small.questions([3])
    swapped = one._replace(**{name: getattr(other, name) for name in hidden})
    first, second, third = (answerer(v, question, decoder(v)).logits for v in (one, swapped, other))
    assert torch.equal(first, second)
    assert not torch.allclose(first, third)


def test_windows_peak_at_one_in_order_over_the_real_length():
    zeros = torch.zeros(2, 5)
    windows = gaussian_windows(zeros, zeros, small.mask_of([55, 15]))
    assert windows.argmax(dim=-1).tolist() == [[5, 16, 27, 38, 49], [1, 4, 7, 10, 13]]
    assert (windows.amax(dim=-1) == 1).all()
    assert (windows[1, :, 15:] == 0).all()


def test_top_k_triplets_are_chosen_in_each_real_segment():
    out = small.answerer()(small.videos([5, 5]), small.questions([3, 3]), small.triplets([4, 2]))
    assert (out.triplet_scores > 0).sum(dim=-1).tolist() == [[3, 3, 3, 3], [3, 3, 0, 0]]


def test_the_training_step_compiles_without_a_graph_break():
    """A break would not fail a run on a GPU; it would only make it slow, unseen."""
    network = small.answerer(replace(small.PLUS, dropout=0.0)).train()
    batch = small.videos([6, 3]), small.questions([4, 5]), small.triplets([4, 3])
    compiled = torch.compile(network, fullgraph=True, backend="aot_eager")
    assert_close(compiled(*batch).logits, network(*batch).logits)
