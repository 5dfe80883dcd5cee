"""Training and inference at the paper's sizes, beside the plain equations in eager fp32."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from benchmarks import paper_sizes as paper
from benchmarks.measure import Row, compare
from shrike_avqa.models.batches import Questions, Samples, Triplets, Videos
from shrike_avqa.models.experts import KanExperts
from shrike_avqa.models.graph_loss import GraphTargets
from shrike_avqa.models.inference import predict
from shrike_avqa.models.tables import hold_if_it_fits
from shrike_avqa.models.training.answer_task import AnswerTask
from shrike_avqa.models.training.graph_task import GraphTask
from shrike_avqa.models.training.loop import Task, make_stepper
from tests.reference import shrike as plain

RUNTIME = paper.runtime()
DEVICE = RUNTIME.device
ON_GPU = DEVICE.type == "cuda"
ROWS = torch.arange(paper.BATCH)
RATE = 1e-4
LOGIT_SPREAD = 10


def _finished(work: Callable[[], Tensor], times: int = 1) -> Callable[[], Tensor]:
    """`work`, repeated and waited for."""
    return lambda: [work() for _ in range(times)][-1].detach().float().cpu()


def _close(ours: Tensor, theirs: Tensor, what: str) -> str:
    error = float((ours - theirs).norm() / theirs.norm())
    assert error < (0.03 if RUNTIME.half else 1e-3), f"{what} differ by {error:.1e}"
    return f"{'bf16' if RUNTIME.half else 'fp32'}; {what} within {error:.0e}"


def _copy(network: nn.Module) -> dict[str, Tensor]:
    return {name: t.detach().clone().requires_grad_() for name, t in network.named_parameters()}


def _fp32(videos: Videos) -> Videos:
    return Videos(*(part.float() if part.is_floating_point() else part for part in videos))


def kan_experts() -> list[Row]:
    """Seven experts over one stream, forward and backward."""
    torch.manual_seed(0)
    experts = KanExperts(paper.MODEL.width, paper.ANSWER.experts).to(DEVICE)
    x = torch.randn(paper.BATCH, paper.STEPS, paper.MODEL.width, device=DEVICE, requires_grad=True)
    weights = torch.rand(paper.BATCH, paper.ANSWER.experts, paper.STEPS, device=DEVICE)
    inputs = x, weights.requires_grad_(), experts.coefficients

    def through(forward: Callable[[], Tensor]) -> Tensor:
        out = forward().float()
        return torch.cat(
            [out.flatten(), torch.autograd.grad(out.square().sum(), inputs)[1].flatten()]
        )

    def ours() -> Tensor:
        with RUNTIME.autocast():
            out: Tensor = experts(x[:, None], weights)
        return out

    theirs = partial(plain.kan_experts, experts.coefficients, x, weights)
    times = 20 if ON_GPU else 1
    sides = [_finished(partial(through, forward), times) for forward in (ours, theirs)]
    return [
        compare("kan_experts", sides[0], sides[1], partial(_close, what="outputs and gradients"))
    ]


def _steps(
    name: str,
    task: Task,
    weights: dict[str, Tensor],
    plain_loss: Callable[[float], Tensor],
    run: int,
) -> list[Row]:
    """Whole optimiser steps, as in a run of `run` steps. Agreement is checked without dropout."""
    task.network.eval()
    with torch.no_grad():
        expected = plain_loss(0.0)
        with RUNTIME.autocast():
            note = _close(task.loss(*task.batch(ROWS)), expected, "losses")
    task.network.train()
    stepper, optimiser = make_stepper(task, RUNTIME, run), torch.optim.Adam(weights.values(), RATE)

    def theirs() -> Tensor:
        optimiser.zero_grad()
        loss = plain_loss(paper.MODEL.dropout)
        loss.backward()
        optimiser.step()
        return loss

    times = 20 if ON_GPU else 1
    ours = _finished(lambda: stepper(task.batch(ROWS), RATE), times)
    return [compare(name, ours, _finished(theirs, times), lambda *_: f"{note}; {times} a turn")]


def graph_step() -> list[Row]:
    """Stage 1. The plain step matches one segment at a time."""
    decoder, _ = paper.networks(DEVICE)
    segments = paper.StoredFeatures(paper.BATCH, 1, DEVICE).corpus.segments
    shape = paper.BATCH, paper.SEGMENTS, paper.GRAPH.queries
    triplets = torch.randint(1, 7, (*shape, 3)) * (torch.rand(*shape, 1) < 0.5)
    targets = GraphTargets(
        triplets.to(DEVICE), torch.ones(shape[:2], dtype=torch.bool, device=DEVICE)
    )
    held = hold_if_it_fits(segments, paper.BATCH)
    task = GraphTask(decoder, paper.GRAPH, held, targets, paper.BATCH, RUNTIME)
    weights, videos = _copy(decoder), _fp32(segments(ROWS))

    def loss(dropout: float) -> Tensor:
        network = plain.PlainDecoder(weights, paper.MODEL.heads, dropout)
        value: Tensor = network.loss(videos, targets, decoder.classes, paper.GRAPH.none_weight)
        return value

    return _steps("graph_step", task, weights, loss, run=2_900)


class _PlainAnswers:
    """As the field's repositories run: the text tower and the frozen decoder for every batch."""

    def __init__(
        self, stored: paper.StoredFeatures, decoder: nn.Module, answerer: nn.Module
    ) -> None:
        self.stored, self.weights = stored, _copy(answerer)
        self.decoder = plain.PlainDecoder(decoder.state_dict(), paper.MODEL.heads)

    def load(self, rows: Tensor) -> tuple[Videos, Videos]:
        """Left out of the baseline's time, as if its data loader always kept ahead."""
        corpus = self.stored.corpus
        return _fp32(corpus.videos(rows)), _fp32(corpus.segments(rows))

    def logits(self, videos: Videos, segments: Videos, texts: Tensor, dropout: float) -> Tensor:
        stored = self.stored
        questions = Questions(*stored.tower(stored.ids[texts], stored.lengths[texts]))
        with torch.no_grad():
            triplets = Triplets(self.decoder.triplet_features(segments), segments.mask)
        network = plain.PlainAnswerer(self.weights, paper.MODEL.heads, dropout)
        logits: Tensor = network.logits(videos, questions, triplets, paper.ANSWER.top_k)
        return logits


def answer_step() -> list[Row]:
    """Stage 2. Ours leaves out what it does once a run: the decoder's and the text tower's pass."""
    decoder, answerer = paper.networks(DEVICE)
    stored = paper.StoredFeatures(paper.BATCH, paper.BATCH, DEVICE)
    train = Samples(ROWS, ROWS, torch.randint(paper.ANSWERS, ROWS.shape))
    task = AnswerTask(answerer, decoder, stored.corpus, train, train, RUNTIME)
    theirs = _PlainAnswers(stored, decoder, answerer)
    videos, answers = theirs.load(ROWS), train.answer.to(DEVICE)

    def loss(dropout: float) -> Tensor:
        return F.cross_entropy(theirs.logits(*videos, ROWS, dropout), answers)

    return _steps("answer_step", task, theirs.weights, loss, run=15_000)


def answer_inference() -> list[Row]:
    """A test split with MUSIC-AVQA's 1.43 questions a video. Ours reads and decodes each video."""
    count = 1024 if ON_GPU else 96
    videos = round(count / 1.43)
    decoder, answerer = paper.networks(DEVICE)
    # Untrained logits are all near ties. These are spread so that as many are as after training.
    answerer.classifier.weight.data *= LOGIT_SPREAD
    stored = paper.StoredFeatures(videos, count, DEVICE)
    rows = torch.arange(count)
    samples = Samples(torch.randperm(count) % videos, rows, rows)
    theirs = _PlainAnswers(stored, decoder, answerer)
    batches = [(*theirs.load(samples.video[part]), part) for part in rows.split(paper.BATCH)]

    @torch.no_grad()
    def baseline() -> Tensor:
        return (
            torch.cat([theirs.logits(*batch, dropout=0.0) for batch in batches]).softmax(-1).cpu()
        )

    def agree(ours: Tensor, expected: Tensor) -> str:
        same = int((ours.argmax(dim=-1) == expected.argmax(dim=-1)).sum())
        assert same >= 0.98 * count, f"only {same} of {count} answers are the same"
        return f"{same} of {count} answers the same"

    ours = partial(predict, answerer, decoder, stored.corpus, samples, RUNTIME)
    return [compare("answer_inference", ours, baseline, agree, repeats=2)]
