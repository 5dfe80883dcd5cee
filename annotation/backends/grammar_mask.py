"""Constrained decoding in process: forbid each token that would lead out of the grammar."""

from collections.abc import Sequence

import llguidance
import llguidance.hf
import torch
from transformers import LogitsProcessor, PreTrainedTokenizerFast

from shrike_avqa.annotation.backends.interface import Reply
from shrike_avqa.annotation.grammar import Grammar


class CompiledGrammar:
    """A grammar over one model's tokens. Any of `stop_tokens` may end a reply that is whole."""

    def __init__(
        self,
        grammar: Grammar,
        tokenizer: PreTrainedTokenizerFast,
        stop_tokens: Sequence[int],
        logit_count: int,
    ) -> None:
        self._stop_tokens = frozenset(stop_tokens)
        # Most models pad their output layer beyond the tokenizer's last token.
        self._tokenizer = llguidance.hf.from_tokenizer(
            tokenizer, n_vocab=max(logit_count, len(tokenizer)), eos_token=list(stop_tokens)
        )
        self._start = llguidance.LLMatcher(
            self._tokenizer, llguidance.LLMatcher.grammar_from_regex(grammar.regex)
        )

    def mask(self, rows: int) -> "GrammarMask":
        """The logits processor for one call of `generate` on `rows` prompts."""
        return GrammarMask([self._start.deep_copy() for _ in range(rows)], self._stop_tokens)

    def read(self, tokens: list[int]) -> Reply:
        """The reply in one row of generated tokens, less its stop token and the padding after."""
        end = next((at for at, token in enumerate(tokens) if token in self._stop_tokens), None)
        return Reply(self._tokenizer.decode_str(tokens[:end]), cut_off=end is None)


class GrammarMask(LogitsProcessor):
    """Follows each row by its newest token, so the prompt may be in `input_ids` or not."""

    def __init__(self, matchers: list[llguidance.LLMatcher], stop_tokens: frozenset[int]) -> None:
        self._matchers = matchers
        self._stop_tokens = stop_tokens
        self._started = False

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        """`scores` `[rows, tokens]`, with minus infinity for the forbidden tokens."""
        if self._started:
            for matcher, token in zip(self._matchers, input_ids[:, -1].tolist(), strict=True):
                if token not in self._stop_tokens:  # a finished row is padded with one of these
                    matcher.consume_token(token)
        self._started = True
        packed = bytearray().join(matcher.compute_bitmask() for matcher in self._matchers)
        for matcher in self._matchers:
            if matcher.is_error():  # from here on it would only ever allow a stop
                raise RuntimeError(f"llguidance lost its place: {matcher.get_error()}")
        # Unpacked on the device, where it is cheap; llguidance's own kernel needs a C compiler.
        octets = torch.frombuffer(packed, dtype=torch.uint8).to(scores.device)
        bits = 1 << torch.arange(8, dtype=torch.uint8, device=scores.device)
        forbidden = ((octets[:, None] & bits) == 0).view(len(scores), -1)
        return scores.masked_fill(forbidden[:, : scores.shape[1]], -torch.inf)
