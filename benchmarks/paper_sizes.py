"""The paper's networks, and random features of MUSIC-AVQA's shapes. This needs little but torch."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from shrike_avqa.device import choose_device, choose_dtype
from shrike_avqa.models.answerer import Answerer
from shrike_avqa.models.graph_decoder import GraphDecoder, GraphSizes
from shrike_avqa.models.inference import Corpus
from shrike_avqa.models.runtime import Runtime
from shrike_avqa.models.settings import (
    AnswerSettings,
    GraphSettings,
    ModelSettings,
    TextWidths,
    VideoWidths,
)
from shrike_avqa.models.tables import TextTable, VideoReader

BATCH, STEPS, SEGMENTS, TOKENS, ANSWERS = 32, 60, 10, 14, 42
CONTEXT, LONGEST_QUESTION = 77, 21  # in CLIP's tokens
WIDTHS, TEXT = VideoWidths(visual=768, token=1024, audio=128), TextWidths(sentence=768, word=768)
SIZES = GraphSizes(SEGMENTS, objects=24, predicates=6)

MODEL = ModelSettings(
    width=512, heads=8, dropout=0.1, scene_graph=True, picture=True, sound=True,
    token_geometry=False, loudness=False, standardise=False,
)  # fmt: skip
GRAPH = GraphSettings(
    epochs=10, batch_size=BATCH, learning_rate=1e-4, decay="step", decay_every=5, precision="auto",
    seed=0, queries=12, layers=3, none_weight=0.3, shuffle=False,
)  # fmt: skip
ANSWER = AnswerSettings(
    epochs=15, batch_size=BATCH, learning_rate=1e-4, decay="step", decay_every=9, precision="auto",
    seed=0, network="shrike", arguments={}, together=1, top_k=10, experts=7, expert="kan",
)  # fmt: skip


def runtime() -> Runtime:
    """What `precision: auto` and `device: auto` choose."""
    device = choose_device("auto")
    return Runtime(device, choose_dtype("auto", device) == torch.bfloat16, "auto")


def networks(device: torch.device) -> tuple[GraphDecoder, Answerer]:
    """Both, with seeded weights."""
    torch.manual_seed(0)
    decoder = GraphDecoder(MODEL, GRAPH, WIDTHS, SIZES)
    return decoder.to(device), Answerer(MODEL, ANSWER, WIDTHS, TEXT, ANSWERS).to(device)


def random_video(row: int) -> list[NDArray[np.float16]]:
    """A minute's arrays, in the order of a feature file."""
    random = np.random.default_rng(row)
    shapes = [(WIDTHS.visual,), (TOKENS, WIDTHS.token), (TOKENS, 2), (TOKENS,), (WIDTHS.audio,), ()]
    return [random.standard_normal((STEPS, *s), np.float32).astype(np.float16) for s in shapes]


class TextTower(nn.Module):
    """A transformer of the size of ViT-L/14's text tower, with random weights."""

    def __init__(self) -> None:
        super().__init__()
        self.embedding = nn.Embedding(1000, TEXT.word)
        layer = nn.TransformerEncoderLayer(
            TEXT.word, 12, 4 * TEXT.word, 0, "gelu", batch_first=True, norm_first=True
        )
        self.layers = nn.TransformerEncoder(layer, 12, nn.LayerNorm(TEXT.word), False)

    @torch.no_grad()
    def forward(self, ids: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Sentence features, word features and their mask."""
        causal = nn.Transformer.generate_square_subsequent_mask(ids.shape[1], ids.device)
        words = self.layers(self.embedding(ids), causal, is_causal=True)
        mask = torch.arange(ids.shape[1], device=ids.device) < lengths[:, None]
        return words[torch.arange(len(ids)), lengths - 1], words, mask


class StoredFeatures:
    """Random videos and questions, both as the pipeline stores them and as token numbers."""

    def __init__(self, videos: int, texts: int, device: torch.device) -> None:
        torch.manual_seed(1)
        self.tower = TextTower().to(device).eval()
        self.ids = torch.randint(1000, (texts, CONTEXT), device=device)
        self.lengths = torch.randint(7, LONGEST_QUESTION + 1, (texts,), device=device)
        self.lengths[0] = LONGEST_QUESTION
        sentences, words, mask = self.tower(self.ids[:, :LONGEST_QUESTION], self.lengths)
        stored = sentences.half().cpu(), words[mask].half().cpu(), self.lengths.cpu()
        arrays = [random_video(row) for row in range(videos)]

        def segments(row: int) -> Sequence[NDArray[Any]]:
            return [array[:: STEPS // SEGMENTS] for array in arrays[row]]

        self.corpus = Corpus(
            VideoReader(arrays.__getitem__, STEPS, device),
            VideoReader(segments, SEGMENTS, device),
            TextTable(*stored, device=device),
        )
