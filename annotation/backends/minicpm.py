"""MiniCPM-o 2.6, the paper's annotator, run through the code that is published with its weights.

Its `chat` discards logits processors. Its `generate` keeps every layer's output for the speech
decoder (5 GB for 64 prompts) and fixes the stop tokens. So this embeds the inputs with the model's
own methods, and calls the language model inside it.
"""

import builtins
import json
from collections.abc import Sequence
from typing import Any
from unittest.mock import patch

import torch
from PIL import Image
from transformers import AutoModel, BatchFeature, LogitsProcessorList
from transformers.dynamic_module_utils import get_cached_module_file

from shrike_avqa.annotation.backends.in_process import InProcessModel
from shrike_avqa.annotation.backends.interface import Resources
from shrike_avqa.annotation.backends.request import Request, Task
from shrike_avqa.annotation.backends.weights import load_network, model_folder
from shrike_avqa.device import choose_device, choose_dtype
from shrike_avqa.errors import InputError

_PICTURE = "(<image>./</image>)"
_SOUND = "(<audio>./</audio>)"
# A prompt with sound opens a span of speech, so the model may close that before it ends its turn.
_STOPS = ["<|im_end|>", "<|endoftext|>", "<|tts_eos|>"]


def load_minicpm(model: str, revision: str | None, task: Task, resources: Resources) -> "MiniCpm":
    """Loads the weights, less the speech decoder, and runs the Python files that come with them."""
    # A folder, since the model's constructor would fetch its processor from the hub's main branch.
    folder = model_folder(model, revision)
    if json.loads((folder / "config.json").read_text()).get("model_type") != "minicpmo":
        raise InputError(f"{model} is not MiniCPM-o. Set annotate.backend to transformers.")
    device = choose_device(resources.device)
    # From a folder, transformers copies only a module's direct imports into its code cache, and
    # then fails on the image processor, which the model imports by way of this file.
    get_cached_module_file(str(folder), "processing_minicpmo.py")
    # Its resampler counts on a star import from torch for `List`, which torch no longer gives.
    with patch.object(builtins, "List", list, create=True):
        network = load_network(
            AutoModel,
            folder,
            device,
            trust_remote_code=True,
            attn_implementation="sdpa",
            torch_dtype=choose_dtype("auto", device),
            init_vision=True,
            init_audio=True,
            init_tts=False,
        )
    return MiniCpm(network, task, resources.batch_size)


class MiniCpm(InProcessModel):
    """Prompts as the model's `chat` makes them for video: 64 tokens a frame, 25 a second."""

    def __init__(self, network: Any, task: Task, batch_size: int) -> None:
        self._network = network
        tokenizer = network.processor.tokenizer
        stop_tokens = tokenizer.convert_tokens_to_ids(_STOPS)
        super().__init__(network.llm, tokenizer, stop_tokens, task, batch_size)

    def encode(self, requests: Sequence[Request]) -> BatchFeature:
        sounds = [[m.sound for m in r.moments] if r.sound else [] for r in requests]
        frames = [[Image.fromarray(m.frame) for m in r.moments] for r in requests]
        inputs: BatchFeature = self._network.processor(
            [self._prompt(request) for request in requests],
            frames,
            sounds,
            [[1] * len(seconds) for seconds in sounds],  # the message that each belongs to
            max_slice_nums=1,
            use_image_id=False,
            chunk_input=True,
            return_tensors="pt",
        )
        del inputs["image_sizes"]
        return inputs

    def generate(self, inputs: BatchFeature, mask: LogitsProcessorList) -> torch.Tensor:
        network = self._network
        inputs = inputs.to(network.device)
        embeddings, _ = network.get_vllm_embedding(inputs)
        embeddings = network.get_omni_embedding(
            inputs, input_embeddings=embeddings, chunk_length=network.config.audio_chunk_length
        )
        tokens: torch.Tensor = network.llm.generate(
            inputs_embeds=embeddings, attention_mask=inputs["attention_mask"], logits_processor=mask
        )
        return tokens

    def _prompt(self, request: Request) -> str:
        parts = request.parts(lambda _: f"<unit>{_PICTURE}", lambda _: _SOUND, str)
        # The model's own system prompts are all given as the user's first turn.
        turns = [{"role": "user", "content": text} for text in (self._instruction, "".join(parts))]
        prompt: str = self._network.processor.tokenizer.apply_chat_template(
            turns,
            tokenize=False,
            add_generation_prompt=True,
            chat_template=self._network.default_tts_chat_template if request.sound else None,
        )
        return prompt
