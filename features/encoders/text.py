"""CLIP's text tower: a sentence feature and word features for each question."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch
from open_clip import SimpleTokenizer
from torch import Tensor, nn
from torch.nn.utils.rnn import pad_sequence

from shrike_avqa.errors import InputError
from shrike_avqa.features.encoders.block import Block

TEXTS_AT_ONCE = 256


class TooLong(InputError):
    """A text does not fit CLIP's context."""

    def __init__(self, text: str, tokens: int, limit: int) -> None:
        super().__init__(f"The question has {tokens} tokens, and CLIP reads {limit}. Shorten it.")
        self.text = text


class TextFeatures(NamedTuple):
    """Features of `N` texts in fp16, the words of all of them end to end."""

    sentences: Tensor  # [N, C]
    words: Tensor  # [sum of lengths, W]
    lengths: Tensor  # [N], with the start and end tokens


class TextEncoder(nn.Module):
    """Always fp32: the work is small, and a question then reads the same on every machine."""

    def __init__(self, clip: Any, device: torch.device) -> None:
        super().__init__()
        self.tokenizer = SimpleTokenizer()
        self.embedding, self.positions = clip.token_embedding, clip.positional_embedding
        self.blocks = nn.ModuleList(Block(block) for block in clip.transformer.resblocks)
        self.norm, self.projection = clip.ln_final, clip.text_projection
        self.to(device, torch.float32)

    @torch.inference_mode()
    def forward(
        self, texts: Sequence[str], advance: Callable[[int], None] = lambda done: None
    ) -> TextFeatures:
        """Features on the CPU. A text longer than CLIP's context is refused, not cut."""
        ids = [self._tokenize(text) for text in texts]
        sentences, words = [], []
        for start in range(0, len(ids), TEXTS_AT_ONCE):
            batch = ids[start : start + TEXTS_AT_ONCE]
            # Attention is causal, so padding to the longest text gives what padding to 77 does.
            x = self.embedding(pad_sequence(batch, batch_first=True).to(self.positions.device))
            x = x + self.positions[: x.shape[1]]
            for block in self.blocks:
                assert isinstance(block, Block)
                x = block.feed_forward(block.attend(x, causal=True)[0])
            rows = [row[: len(tokens)] for row, tokens in zip(self.norm(x), batch, strict=True)]
            sentences.append(
                (torch.stack([row[-1] for row in rows]) @ self.projection).half().cpu()
            )
            words.append(torch.cat(rows).half().cpu())
            advance(start + len(batch))
        if not all(part.isfinite().all() for part in (*sentences, *words)):
            raise InputError("CLIP's text features are not finite. Its weights are damaged.")
        return TextFeatures(torch.cat(sentences), torch.cat(words), torch.tensor([*map(len, ids)]))

    def _tokenize(self, text: str) -> Tensor:
        ids = [
            self.tokenizer.sot_token_id,
            *self.tokenizer.encode(text),
            self.tokenizer.eot_token_id,
        ]
        if len(ids) > len(self.positions):
            raise TooLong(text, len(ids) - 2, len(self.positions) - 2)
        return torch.tensor(ids)
