"""Annotation in batches that span videos, against one segment at a time."""

import torch

from benchmarks.measure import Row, compare
from shrike_avqa.annotation.backends.interface import Failure, Reply
from shrike_avqa.annotation.backends.native import Native
from shrike_avqa.annotation.backends.request import Task
from shrike_avqa.annotation.backends.roles import SegmentAnnotator
from shrike_avqa.annotation.grammar import scene_graph_grammar
from shrike_avqa.annotation.prompt import scene_graph_prompt
from shrike_avqa.annotation.vocabulary import INSTRUMENTS, Vocabulary
from shrike_avqa.device import choose_device, choose_dtype
from tests.annotation.random_thinker import MINICPM_SIZED, TINY, random_thinker
from tests.annotation.stand_ins import moments

Results = list[Reply | Failure]


def annotate() -> list[Row]:
    """Random weights: of MiniCPM-o's size on a GPU, and tiny on a CPU, where overhead rules."""
    device = choose_device("auto")
    on_gpu = device.type == "cuda"
    dtype = choose_dtype("auto", device) if on_gpu else torch.float32
    with device:
        network, processor = random_thinker(MINICPM_SIZED if on_gpu else TINY, dtype)
    vocabulary = Vocabulary(INSTRUMENTS)
    grammar = scene_graph_grammar(vocabulary, 6)
    model = Native(network, processor, Task(scene_graph_prompt(vocabulary, 6, True), grammar), 1)
    # Random weights stop at random. This makes each reply six lines, as a duet's graph is.
    network.generation_config.sequence_bias = [[[processor.tokenizer.eos_token_id], -1e4]]
    # A frame of this size is 64 tokens, as each of MiniCPM-o's is.
    videos = [moments(8, seed, size=(224, 224)) for seed in range(8 if on_gpu else 2)]

    def run(batch_size: int) -> Results:
        model.batch_size = batch_size
        return [r for replies in SegmentAnnotator(model, True).annotate(videos) for r in replies]

    def agree(batched: Results, single: Results) -> str:
        if not all(isinstance(r, Reply) and grammar.accepts(r.text) for r in batched + single):
            raise AssertionError("a reply lies outside the grammar")
        same = sum(ours == theirs for ours, theirs in zip(batched, single, strict=True))
        # Random weights give many near ties, which half precision settles differently by batch.
        if same < (len(single) if dtype == torch.float32 else 1):
            raise AssertionError(f"only {same} of {len(single)} replies agree")
        millions = network.num_parameters() / 1e6
        return f"{same} of {len(single)} replies equal; {millions:,.1f}M random weights on {device}"

    name = "annotate"
    return [compare(name, lambda: run(64), lambda: run(1), agree, repeats=1 if on_gpu else 3)]
