from dataclasses import replace
from functools import partial

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from shrike_avqa.models import inference, tables
from shrike_avqa.models.batches import Samples
from shrike_avqa.models.inference import Corpus, predict
from shrike_avqa.models.runtime import Runtime
from shrike_avqa.models.tables import TextTable, VideoReader
from shrike_avqa.models.training import loop
from shrike_avqa.models.training.answer_task import AnswerTask
from shrike_avqa.models.training.graph_task import GraphTask
from shrike_avqa.models.training.loop import Diverged, Observer, fit, learning_rate
from tests.models import networks as small

CPU = torch.device("cpu")
FP32, BF16 = Runtime(CPU, half=False), Runtime(CPU, half=True)
VIDEOS = 14


def corpus():
    torch.manual_seed(1)
    lengths = torch.randint(2, 9, (VIDEOS,)).tolist()
    batch = small.videos(lengths)

    def reader(most):
        return VideoReader(
            lambda r: [c[r, : min(most, lengths[r])].numpy() for c in batch[:-1]], most, CPU
        )

    asked = small.questions([3, 5, 2])
    texts = TextTable(asked.sentence, asked.words[asked.mask], asked.mask.sum(dim=1), CPU)
    return Corpus(reader(8), reader(small.SIZES.segments), texts)


def samples():
    rows = torch.arange(3 * VIDEOS)
    return Samples(rows % VIDEOS, rows // VIDEOS, (rows // VIDEOS + rows % 2) % small.ANSWERS)


def answer_task(runtime=FP32, decoder=None, model=small.MODEL):
    stored = corpus()
    return AnswerTask(
        small.answerer(model),
        decoder or small.decoder(model),
        stored,
        samples(),
        samples(),
        runtime,
    )


def graph_task(runtime=FP32, settings=small.GRAPH):
    segments = corpus().segments
    targets = small.targets(torch.ones(VIDEOS, small.SIZES.segments, dtype=torch.bool))
    return GraphTask(small.decoder(), settings, segments, targets, 10, runtime)


class Killed(Exception):
    pass


class KillAt(Observer):
    def __init__(self, epoch):
        self.left = epoch

    def epoch(self, metrics):
        self.left -= 1
        if not self.left:
            raise Killed


@pytest.mark.parametrize("runtime", [FP32, BF16], ids=["fp32", "bf16"])
@pytest.mark.parametrize(
    ("make", "schedule"), [(answer_task, small.ANSWER), (graph_task, small.GRAPH)]
)
def test_a_resumed_run_equals_an_unbroken_one(make, schedule, runtime, tmp_path):
    schedule = replace(schedule, epochs=4, decay_every=2)
    unbroken, resumed = make(runtime), make(runtime)
    expected = fit(unbroken, schedule, runtime, tmp_path / "unbroken", Observer())
    with pytest.raises(Killed):
        fit(make(runtime), schedule, runtime, tmp_path / "killed", KillAt(2))
    batches, draw = [], resumed.batch
    resumed.batch = lambda rows: batches.append(len(rows)) or draw(rows)

    assert (
        fit(resumed, schedule, runtime, tmp_path / "killed", Observer()).history == expected.history
    )
    assert_close(resumed.network.state_dict(), unbroken.network.state_dict(), atol=0, rtol=0)
    assert sum(batches) <= 3 * (VIDEOS if make is graph_task else resumed.size)


def test_a_cut_off_checkpoint_starts_afresh(tmp_path):
    schedule, path = replace(small.ANSWER, epochs=2), tmp_path / "checkpoint"
    expected = fit(answer_task(), schedule, FP32, path, Observer())
    path.write_bytes(path.read_bytes()[:-100])
    assert fit(answer_task(), schedule, FP32, path, Observer()).history == expected.history


def test_stage_2_learns_keeps_its_best_epoch_and_leaves_the_decoder_alone(tmp_path):
    decoder, calls = small.decoder(), []
    decoder.register_forward_hook(lambda _, inputs, out: calls.append(len(out.mask)))
    task = answer_task(decoder=decoder)
    progress = fit(task, replace(small.ANSWER, epochs=12), FP32, tmp_path / "c", Observer())

    best = max(epoch["accuracy"] for epoch in progress.history)
    assert task.validate()[0] == best > 90
    assert_close(decoder.state_dict(), small.decoder().state_dict(), atol=0, rtol=0)
    assert sum(calls) == VIDEOS + 1  # each video once, and one look at the shapes


def test_streamed_and_held_features_train_alike(tmp_path, monkeypatch):
    schedule = replace(small.ANSWER, epochs=2)
    held = fit(answer_task(model=small.PLUS), schedule, FP32, tmp_path / "held", Observer())
    monkeypatch.setattr(tables, "HOST_BUDGET", 0)
    streamed = fit(answer_task(model=small.PLUS), schedule, FP32, tmp_path / "streamed", Observer())
    assert held.history == streamed.history


def test_shuffled_graphs_stay_within_their_split():
    rows = torch.arange(10)
    true, shuffled = (
        graph_task(settings=replace(small.GRAPH, shuffle=s)).batch(rows)[1].triplets
        for s in (False, True)
    )
    assert not torch.equal(true, shuffled)
    assert sorted(true.tolist()) == sorted(shuffled.tolist())


def test_a_loss_that_is_no_number_stops_the_run(tmp_path):
    with pytest.raises(Diverged):
        fit(
            answer_task(),
            replace(small.ANSWER, learning_rate=1e30),
            FP32,
            tmp_path / "c",
            Observer(),
        )


def test_schedules():
    paper = small.DEFAULTS.train_answer
    rates = [learning_rate(paper, step, 10) for step in (0, 89, 90, 149)]
    assert rates == pytest.approx([1e-4, 1e-4, 1e-5, 1e-5])
    cosine = [learning_rate(replace(paper, decay="cosine"), step, 10) for step in range(150)]
    assert cosine.index(max(cosine)) == 7
    assert max(cosine[0], cosine[-1]) < 1e-5


def test_inference_in_any_order_equals_one_sample_at_a_time(monkeypatch):
    monkeypatch.setitem(inference.BATCH, "other", 4)
    stored, network, decoder = corpus(), small.answerer(), small.decoder()
    asked = Samples(*(column[torch.randperm(3 * VIDEOS)[:30]] for column in samples()))
    expected = [
        network(
            stored.videos(v[None]), stored.texts(t[None]), decoder(stored.segments(v[None]))
        ).logits
        for v, t in zip(asked.video, asked.text, strict=True)
    ]
    assert_close(predict(network, decoder, stored, asked, FP32), torch.cat(expected).softmax(-1))


@pytest.mark.parametrize("model", [small.MODEL, small.PLUS], ids=["paper", "plus"])
def test_half_precision_gives_the_answers_of_fp32(model):
    inputs = small.answerer(model), small.decoder(model), corpus(), samples()
    assert torch.equal(*(predict(*inputs, runtime).argmax(dim=-1) for runtime in (BF16, FP32)))


def test_a_compiler_that_fails_does_not_stop_an_automatic_run(tmp_path, monkeypatch):
    def broken(graph, inputs):
        raise FileNotFoundError("Python.h")

    schedule = replace(small.ANSWER, epochs=1)
    expected = fit(answer_task(), schedule, FP32, tmp_path / "a", Observer())
    monkeypatch.setattr(loop, "should_compile", lambda *_: True)
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=broken))
    with pytest.warns(UserWarning, match="uncompiled"):
        progress = fit(
            answer_task(), schedule, replace(FP32, compile="auto"), tmp_path / "b", Observer()
        )
    assert progress.history == expected.history


def test_a_table_that_partly_fits_gives_the_same_batches():
    source, rows = corpus().videos, torch.tensor([13, 0, 4, 5, 13, 4])
    partly = tables.partly_held(source, 5)
    for _ in range(2):
        assert_close(partly(rows), source(rows), atol=0, rtol=0)


def test_questions_that_share_a_video_give_the_loss_and_gradients_of_plain_batches():
    def task(together):
        torch.manual_seed(0)
        networks = small.answerer(small.PLUS), small.decoder(small.PLUS)
        return AnswerTask(*networks, corpus(), samples(), samples(), FP32, together)

    shared, plain = task(3), task(1)
    order = shared.order(np.random.default_rng(0))
    assert sorted(order.tolist()) == [*range(3 * VIDEOS)]
    assert len(shared.batch(order[:12])[0].mask) == 4
    for one in (shared, plain):
        one.network.eval()
        one.loss(*one.batch(order[:12])).backward()
    for ours, theirs in zip(shared.network.parameters(), plain.network.parameters(), strict=True):
        assert_close(ours.grad, theirs.grad, atol=1e-5, rtol=1e-4)
