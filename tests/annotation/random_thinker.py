"""A Qwen2.5-Omni thinker with random weights, built with no download, for timing and for tests."""

import json
from dataclasses import dataclass
from typing import Any

import torch
import transformers
from tokenizers import Tokenizer
from tokenizers.models import BPE
from tokenizers.pre_tokenizers import ByteLevel
from tokenizers.trainers import BpeTrainer

from shrike_avqa.annotation.prompt import scene_graph_prompt
from shrike_avqa.annotation.vocabulary import INSTRUMENTS, PREDICATES, Vocabulary


@dataclass(frozen=True)
class Tower:
    """The size of one transformer."""

    layers: int
    width: int
    hidden: int
    heads: int


@dataclass(frozen=True)
class Size:
    """The three towers, the number of logits, and the spread of the random weights."""

    text: Tower
    vision: Tower
    audio: Tower
    key_heads: int
    logits: int
    spread: float


# Weights this wide make a tiny model's replies depend on what it sees and hears.
TINY = Size(Tower(1, 32, 64, 2), Tower(1, 32, 64, 2), Tower(1, 32, 64, 2), 1, 1024, 0.3)
# MiniCPM-o's language model is Qwen2.5-7B too. The towers are as large as its SigLIP and Whisper.
MINICPM_SIZED = Size(
    Tower(28, 3584, 18944, 28),
    Tower(27, 1152, 2880, 16),
    Tower(24, 1024, 4096, 16),
    4,
    151700,
    0.02,
)

_MARKERS = {
    "image_token": "<|IMAGE|>",
    "audio_token": "<|AUDIO|>",
    "video_token": "<|VIDEO|>",
    "vision_bos_token": "<|vision_bos|>",
    "vision_eos_token": "<|vision_eos|>",
    "audio_bos_token": "<|audio_bos|>",
    "audio_eos_token": "<|audio_eos|>",
}
_TEMPLATE = (
    "{% for turn in messages %}<|im_start|>{{ turn.role + '\n' }}{% for part in turn.content %}"
    "{% if part.type == 'image' %}<|vision_bos|><|IMAGE|><|vision_eos|>"
    "{% elif part.type == 'audio' %}<|audio_bos|><|AUDIO|><|audio_eos|>"
    "{% else %}{{ part.text }}{% endif %}{% endfor %}<|im_end|>{{ '\n' }}{% endfor %}"
    "<|im_start|>assistant{{ '\n' }}"
)


def random_thinker(size: Size, dtype: torch.dtype = torch.float32) -> tuple[Any, Any]:
    """The model, on torch's default device, and its processor. Every call gives the same ones."""
    tokenizer = _tokenizer()
    token = tokenizer.convert_tokens_to_ids
    text, vision, audio = size.text, size.vision, size.audio
    eighth = text.width // text.heads // 8
    config = transformers.Qwen2_5OmniThinkerConfig(
        text_config={
            "num_hidden_layers": text.layers,
            "hidden_size": text.width,
            "intermediate_size": text.hidden,
            "num_attention_heads": text.heads,
            "num_key_value_heads": size.key_heads,
            "vocab_size": size.logits,
            "rope_parameters": {
                "rope_type": "default",
                "mrope_section": [2 * eighth, eighth, eighth],
            },
            "eos_token_id": tokenizer.eos_token_id,
            "initializer_range": size.spread,
        },
        vision_config={
            "depth": vision.layers,
            "hidden_size": vision.width,
            "intermediate_size": vision.hidden,
            "num_heads": vision.heads,
            "out_hidden_size": text.width,
            "fullatt_block_indexes": list(range(vision.layers)),
            "initializer_range": size.spread,
        },
        audio_config={
            "encoder_layers": audio.layers,
            "d_model": audio.width,
            "encoder_ffn_dim": audio.hidden,
            "encoder_attention_heads": audio.heads,
            "output_dim": text.width,
            "initializer_range": size.spread,
        },
        image_token_index=token("<|IMAGE|>"),
        audio_token_index=token("<|AUDIO|>"),
        video_token_index=token("<|VIDEO|>"),
        audio_start_token_id=token("<|audio_bos|>"),
        audio_end_token_id=token("<|audio_eos|>"),
        vision_start_token_id=token("<|vision_bos|>"),
        initializer_range=size.spread,
    )
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = transformers.AutoModelForMultimodalLM.from_config(config, dtype=dtype)
    # Left to chance, a model that says `none` once says it for every input, which shows nothing.
    openings = [number for word, number in tokenizer.get_vocab().items() if "none".startswith(word)]
    network.lm_head.weight.data[openings] = 0
    processor = transformers.Qwen2_5OmniProcessor(
        image_processor=transformers.Qwen2VLImageProcessor(),
        video_processor=transformers.Qwen2VLVideoProcessor(),
        feature_extractor=transformers.WhisperFeatureExtractor(feature_size=128),
        tokenizer=tokenizer,
        chat_template=_TEMPLATE,
    )
    return network.eval(), processor


def _tokenizer() -> Any:
    """Learnt from the prompt, so that prompts and replies are about as long as a real model's."""
    learner = Tokenizer(BPE())
    learner.pre_tokenizer = ByteLevel(add_prefix_space=False)
    corpus = [scene_graph_prompt(Vocabulary(INSTRUMENTS), 12, True), *INSTRUMENTS, *PREDICATES]
    learner.train_from_iterator(
        corpus, BpeTrainer(initial_alphabet=ByteLevel.alphabet(), show_progress=False)
    )
    learnt = json.loads(learner.to_str())["model"]
    tokenizer = transformers.Qwen2Tokenizer(
        vocab=learnt["vocab"],
        merges=[tuple(pair) for pair in learnt["merges"]],
        eos_token="<|im_end|>",
        extra_special_tokens=_MARKERS,
    )
    tokenizer.add_tokens(["<|im_start|>"], special_tokens=True)
    return tokenizer
