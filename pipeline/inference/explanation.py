"""Where the model looked, and which triplets it chose (the paper's Figures 3 and 4)."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from shrike_avqa.annotation.reading.consulting import Consulted
from shrike_avqa.annotation.vocabulary import Triplet
from shrike_avqa.models.batches import Samples
from shrike_avqa.models.inference import Corpus
from shrike_avqa.pipeline.fitting.networks import TrainedModel
from shrike_avqa.pipeline.inference.answers import Guess
from shrike_avqa.pipeline.inference.model import best_guesses


class WeighedTriplet(NamedTuple):
    """A triplet that the decoder predicts, and its score W_rel; 0 if it was not chosen."""

    triplet: Triplet
    score: float


class Explanation(NamedTuple):
    """One answer, and its reasons."""

    guesses: list[Guess]  # the answer, then its runners-up
    steps: int
    windows: dict[str, list[list[float]]]  # by stream, r·g of each expert at each step
    graphs: list[list[WeighedTriplet]]  # one a segment; none unless the network chooses triplets
    evidence: str | None = None  # in the annotator's own graphs, for a network that reads them


@torch.no_grad()
def explain(
    model: TrainedModel, corpus: Corpus, samples: Samples, found: Sequence[Consulted]
) -> list[Explanation]:
    """One explanation a sample. This is for a few dozen samples, and takes them one at a time."""
    explanations = []
    for row, guesses in enumerate(best_guesses(model, corpus, samples, found)):
        video, text = samples.video[row : row + 1], samples.text[row : row + 1]
        videos = corpus.videos(video)
        triplets = model.decoder(corpus.segments(video)) if model.decoder else None
        out = model.answerer(videos, corpus.texts(text), triplets)
        graphs = []
        if model.decoder and model.card.decoder and out.triplet_scores is not None:
            objects, predicates = model.card.decoder.objects, model.card.decoder.predicates
            assert triplets
            best = model.decoder.classify(triplets).best()[triplets.mask].tolist()
            graphs = [
                [
                    WeighedTriplet(
                        Triplet(objects[s - 1], predicates[p - 1], objects[o - 1]), score
                    )
                    for (s, p, o), score in zip(slots, scores, strict=True)
                    if p
                ]
                for slots, scores in zip(
                    best, out.triplet_scores[triplets.mask].tolist(), strict=True
                )
            ]
        streams = {"visual": out.visual_windows, "audio": out.audio_windows}
        windows = {n: w[0][:, videos.mask[0]].tolist() for n, w in streams.items() if w is not None}
        evidence = found[row].evidence if found else None
        explanations.append(Explanation(guesses, int(videos.mask.sum()), windows, graphs, evidence))
    return explanations
