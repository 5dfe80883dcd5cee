"""Answer many questions, watching each video once."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import torch
from torch import Tensor

from shrike_avqa.errors import InputError
from shrike_avqa.models.batches import Samples, Triplets, Videos, take
from shrike_avqa.models.graph_decoder import GraphDecoder
from shrike_avqa.models.own import AnyAnswerer
from shrike_avqa.models.runtime import Runtime
from shrike_avqa.models.tables import Table, TextTable, decode_triplets

BATCH = {"cuda": 64, "other": 16}
NEAR_TIE = 0.15  # between the two best logits; several times what bf16 moves them by


@dataclass(frozen=True)
class Corpus:
    """The features that `Samples` point into."""

    videos: Table[Videos]
    segments: Table[Videos]
    texts: TextTable


@torch.no_grad()
def answer_logits(
    network: AnyAnswerer,
    corpus: Corpus,
    triplets: Table[Triplets] | None,
    samples: Samples,
    runtime: Runtime,
    advance: Callable[[int], None] = lambda done: None,
) -> Tensor:
    """Logits `[N, answers]` on the CPU, in the order of `samples`."""
    network.eval()
    size = BATCH.get(runtime.device.type, BATCH["other"])
    order, logits, done = [], [], 0
    for videos, asked, places in _by_video(samples.video, size):
        relations = triplets(videos) if triplets else None
        with runtime.autocast():
            watched = network.watch(corpus.videos(videos))
            for rows, place in zip(asked.split(2 * size), places.split(2 * size), strict=True):
                place = place.to(runtime.device, non_blocking=True)
                questions = corpus.texts(samples.text[rows])
                chosen = take(relations, place) if relations else None
                logits.append(network.answer(take(watched, place), questions, chosen).logits)
        order.append(asked)
        advance(done := done + len(asked))
    return torch.cat(logits).cpu()[torch.cat(order).argsort()]


def predict(
    network: AnyAnswerer,
    decoder: GraphDecoder | None,
    corpus: Corpus,
    samples: Samples,
    runtime: Runtime,
    advance: Callable[[int], None] = lambda done: None,
) -> Tensor:
    """Each answer's probability, `[N, answers]`.

    Near ties are worked out again in fp32, so that the answer given does not hang on the rounding
    of half precision, which differs with the machine and the batch.
    """
    triplets = decode_triplets(decoder, corpus.segments, runtime) if decoder else None
    logits = answer_logits(network, corpus, triplets, samples, runtime, advance)
    probabilities = logits.softmax(dim=-1)
    if not probabilities.isfinite().all():
        raise InputError("The model's outputs are not numbers. Train it at a lower learning_rate.")
    if runtime.half:
        near = (logits > logits.amax(dim=-1, keepdim=True) - NEAR_TIE).sum(dim=-1) > 1
        if near.any():
            ties = Samples(*(column[near] for column in samples))
            probabilities[near] = predict(
                network, decoder, corpus, ties, replace(runtime, half=False)
            )
    return probabilities


def _by_video(video: Tensor, size: int) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    """Batches of distinct videos, the samples about them, and each sample's place in the batch."""
    distinct, places, counts = video.unique(return_inverse=True, return_counts=True)
    samples = places.argsort(stable=True).split([int(part.sum()) for part in counts.split(size)])
    for videos, asked in zip(distinct.split(size), samples, strict=True):
        yield videos, asked, places[asked] % size
