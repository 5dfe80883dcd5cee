"""Find and open a CLIP checkpoint."""

import json
from pathlib import Path
from typing import Any

import open_clip
import torch
from safetensors.torch import load_file

from shrike_avqa.errors import InputError
from shrike_avqa.features.hub import Published

CONFIG_FILE = "open_clip_config.json"
WEIGHTS_FILE = "open_clip_model.safetensors"


def load_clip(name: str, pretrained: str) -> Any:
    """open_clip's model, its weights mapped from disk: a tower that is not used is not read."""
    config = _config(name)
    with torch.device("meta"):
        model = open_clip.CLIP(**config)
    published = published_clip(name, pretrained)
    folder = published.fetch() if published else Path(name)
    model.load_state_dict(load_file(folder / WEIGHTS_FILE), assign=True)
    return model.eval().requires_grad_(False)


def published_clip(name: str, pretrained: str) -> Published | None:
    """Where open_clip publishes these weights; None if `name` is a folder that has them."""
    quick = _config(name).get("quick_gelu", False)
    if Path(name, WEIGHTS_FILE).is_file():
        return None
    source = open_clip.get_pretrained_cfg(name, pretrained)
    if not source.get("hf_hub"):
        tags = ", ".join(open_clip.list_pretrained_tags_by_model(name)) or "none"
        raise InputError(
            f"open_clip has no weights called {pretrained!r} for {name}. It has: {tags}."
        )
    if source.get("quick_gelu", False) != quick:
        right = name.removesuffix("-quickgelu") if "quickgelu" in name else f"{name}-quickgelu"
        raise InputError(f"The {pretrained} weights need another activation: use {right}.")
    return Published(source["hf_hub"].rstrip("/"), [WEIGHTS_FILE])


def _config(name: str) -> dict[str, Any]:
    local = Path(name, CONFIG_FILE)
    config: dict[str, Any] | None = (
        json.loads(local.read_bytes())["model_cfg"]
        if local.is_file()
        else open_clip.get_model_config(name)
    )
    if config is None:
        raise InputError(
            f"{name!r} is neither an open_clip model, such as ViT-B-32-quickgelu, nor a folder "
            f"with {CONFIG_FILE} and {WEIGHTS_FILE}."
        )
    # The towers are run by our own forward passes, which know CLIP's plain architecture only.
    plain = {"image_size", "layers", "width", "patch_size", "head_width", "mlp_ratio"}
    plain |= {"context_length", "vocab_size", "heads"}
    towers = {**config.get("vision_cfg", {"none": 0}), **config.get("text_cfg", {"none": 0})}
    if towers.keys() - plain or not towers.get("patch_size"):
        raise InputError(f"{name} is not a plain CLIP ViT. Use one such as ViT-L-14-quickgelu.")
    return config
