"""Qwen2.5-Omni, and other multimodal chat models that transformers implements itself."""

from collections.abc import Sequence
from typing import Any

import torch
from PIL import Image
from transformers import (
    AutoConfig,
    AutoModelForMultimodalLM,
    AutoProcessor,
    BatchFeature,
    LogitsProcessorList,
    ProcessorMixin,
    Qwen2_5OmniProcessor,
)

from shrike_avqa.annotation.backends.in_process import InProcessModel
from shrike_avqa.annotation.backends.interface import Resources
from shrike_avqa.annotation.backends.request import Request, Task
from shrike_avqa.annotation.backends.weights import load_network, model_folder
from shrike_avqa.device import choose_device, choose_dtype
from shrike_avqa.errors import InputError
from shrike_avqa.features.video.timeline import SAMPLE_RATE


def load_native(model: str, revision: str | None, task: Task, resources: Resources) -> "Native":
    """Loads the model, or only its thinker if it also speaks. Runs no code from its folder."""
    folder = model_folder(model, revision)
    device = choose_device(resources.device)
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        processor = AutoProcessor.from_pretrained(folder, trust_remote_code=False)
        if not isinstance(processor, ProcessorMixin) or not processor.chat_template:
            raise ValueError("it has no processor with a chat template")
        network = load_network(
            AutoModelForMultimodalLM,
            folder,
            device,
            config=getattr(config, "thinker_config", config),
            trust_remote_code=False,
            dtype=choose_dtype("auto", device),
        )
    except (OSError, ValueError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"transformers cannot load {model} as a multimodal chat model: {cause}\n"
            "Check annotate.model. For MiniCPM-o, set annotate.backend to minicpm or server."
        ) from error
    return Native(network, processor, task, resources.batch_size)


class Native(InProcessModel):
    """Prompts as the processor's chat template makes them."""

    def __init__(self, network: Any, processor: Any, task: Task, batch_size: int) -> None:
        self._network = network
        self._processor = processor
        if hasattr(getattr(processor, "image_processor", None), "do_image_splitting"):
            # SmolVLM would enlarge a small frame and cut it into as many as 17 tiles.
            processor.image_processor.do_image_splitting = False
        if isinstance(processor, Qwen2_5OmniProcessor):
            # It would pad each second of sound to five minutes, and then mask the padding.
            processor.feature_extractor.n_samples = 2 * SAMPLE_RATE
        declared = network.generation_config.eos_token_id
        stops = [
            processor.tokenizer.eos_token_id,
            *(declared if isinstance(declared, list) else [declared]),
        ]
        stop_tokens = sorted({token for token in stops if token is not None})
        super().__init__(network, processor.tokenizer, stop_tokens, task, batch_size)

    def encode(self, requests: Sequence[Request]) -> BatchFeature:
        inputs: BatchFeature = self._processor.apply_chat_template(
            [self._conversation(request) for request in requests],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            processor_kwargs={"padding": True, "padding_side": "left"},
        )
        return inputs

    def generate(self, inputs: BatchFeature, mask: LogitsProcessorList) -> torch.Tensor:
        inputs = inputs.to(self._network.device, dtype=self._network.dtype)
        tokens: torch.Tensor = self._network.generate(**inputs, logits_processor=mask)
        return tokens[:, inputs["input_ids"].shape[1] :]

    def _conversation(self, request: Request) -> list[dict[str, object]]:
        parts: list[dict[str, object]] = request.parts(
            lambda frame: {"type": "image", "image": Image.fromarray(frame)},
            lambda sound: {"type": "audio", "audio": sound},
            lambda text: {"type": "text", "text": text},
        )
        return [
            {"role": "system", "content": [{"type": "text", "text": self._instruction}]},
            {"role": "user", "content": parts},
        ]
