"""Small networks and random batches."""

from dataclasses import replace

import torch

from shrike_avqa.models.answerer import Answerer
from shrike_avqa.models.batches import Questions, Triplets, Videos
from shrike_avqa.models.graph_decoder import GraphDecoder, GraphSizes
from shrike_avqa.models.graph_loss import GraphTargets
from shrike_avqa.models.settings import TextWidths, VideoWidths
from tests.workspaces import default_settings

DEFAULTS = default_settings()
MODEL = replace(DEFAULTS.model, width=24, heads=3)
PLUS = replace(MODEL, token_geometry=True, loudness=True, standardise=True)
GRAPH = replace(DEFAULTS.train_graph, queries=5, layers=2, learning_rate=3e-3, batch_size=4)
ANSWER = replace(DEFAULTS.train_answer, top_k=3, experts=4, learning_rate=3e-3, batch_size=8)
WIDTHS, TEXT, SIZES = VideoWidths(10, 12, 6), TextWidths(7, 9), GraphSizes(4, 5, 3)
TOKENS, ANSWERS = 5, 6


def decoder(model=MODEL):
    torch.manual_seed(0)
    return GraphDecoder(model, GRAPH, WIDTHS, SIZES).eval()


def answerer(model=MODEL, **changes):
    torch.manual_seed(0)
    return Answerer(model, replace(ANSWER, **changes), WIDTHS, TEXT, ANSWERS).eval()


def mask_of(lengths):
    return torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]


def videos(lengths):
    """The padding is noise too, so that a network that reads it is caught."""
    shape = len(lengths), max(lengths)
    parts = [(WIDTHS.visual,), (TOKENS, WIDTHS.token), (TOKENS, 2), (TOKENS,), (WIDTHS.audio,), ()]
    visual, tokens, centres, areas, audio, level = (torch.randn(*shape, *p).half() for p in parts)
    return Videos(
        visual, tokens, centres.sigmoid(), areas.sigmoid(), audio, level - 30, mask_of(lengths)
    )


def questions(lengths):
    count = len(lengths)
    words = torch.randn(count, max(lengths), TEXT.word)
    return Questions(torch.randn(count, TEXT.sentence), words, mask_of(lengths))


def triplets(lengths):
    features = torch.randn(len(lengths), max(lengths), GRAPH.queries, MODEL.width)
    return Triplets(features, mask_of(lengths))


def targets(mask):
    shape = (*mask.shape, GRAPH.queries)
    names = torch.randint(1, SIZES.predicates + 1, (*shape, 3))
    return GraphTargets(names * (torch.rand(*shape, 1) < 0.6), mask)
