"""Greedy, batched, constrained generation for any model that runs in this process."""

import gc
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from typing import Any

import torch
from transformers import BatchFeature, GenerationConfig, LogitsProcessorList

from shrike_avqa.annotation.backends.grammar_mask import CompiledGrammar
from shrike_avqa.annotation.backends.interface import Reply
from shrike_avqa.annotation.backends.request import Request, Task
from shrike_avqa.errors import InputError

log = logging.getLogger(__name__)


class InProcessModel(ABC):
    """A subclass says how to encode requests and how to start `decoder`, its language model."""

    def __init__(
        self, decoder: Any, tokenizer: Any, stop_tokens: Sequence[int], task: Task, batch_size: int
    ) -> None:
        self.batch_size = batch_size
        self._instruction = task.instruction
        head = decoder.get_output_embeddings()
        self._grammar = CompiledGrammar(task.grammar, tokenizer, stop_tokens, head.out_features)
        # MiniCPM-o and Qwen2.5-Omni score every position of the prompt, though only the last is
        # read: 8 GB of logits for 64 prompts of 400 tokens.
        head.register_forward_pre_hook(lambda _, inputs: (inputs[0][:, -1:],))
        # This replaces the checkpoint's own: a repetition penalty is wrong for scene graphs,
        # which name each instrument several times.
        decoder.generation_config = GenerationConfig(
            do_sample=False,
            max_new_tokens=task.grammar.max_tokens,
            eos_token_id=list(stop_tokens),
            pad_token_id=stop_tokens[0],
        )

    @abstractmethod
    def encode(self, requests: Sequence[Request]) -> BatchFeature:
        """The model's inputs on the CPU, with `input_ids` `[requests, tokens]` padded at left."""

    @abstractmethod
    def generate(self, inputs: BatchFeature, mask: LogitsProcessorList) -> torch.Tensor:
        """The new tokens alone, `[requests, tokens]`."""

    def prompt_tokens(self, request: Request) -> int:
        """How many tokens the model gets for this request."""
        return len(self.encode([request])["input_ids"][0])

    def reply(self, requests: Iterable[Request]) -> Iterator[Reply]:
        """One reply a request, in order. A batch that exhausts the GPU is halved, for good."""
        stream = iter(requests)
        while batch := list(islice(stream, self.batch_size)):
            replies = self._attempt(batch)
            if replies is None:
                self._halve(len(batch))
                stream = chain(batch, stream)
            else:
                yield from replies

    @torch.inference_mode()
    def _attempt(self, batch: Sequence[Request]) -> list[Reply] | None:
        mask = LogitsProcessorList([self._grammar.mask(len(batch))])
        try:
            tokens = self.generate(self.encode(batch), mask)
        except torch.OutOfMemoryError:
            return None  # the traceback holds the batch's tensors, so it must go before a retry
        return [self._grammar.read(row) for row in tokens.tolist()]

    def _halve(self, failed: int) -> None:
        if failed == 1:
            raise InputError(
                "The GPU ran out of memory on a single request. Stop other programs that use it, "
                "or set annotate.model to a smaller model."
            )
        self.batch_size = failed // 2
        log.warning("The GPU is out of memory; going on with batches of %d.", self.batch_size)
        gc.collect()
        torch.cuda.empty_cache()
