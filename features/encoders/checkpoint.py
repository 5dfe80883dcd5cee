"""Find and open a CLIP checkpoint."""

import json
from pathlib import Path
from typing import Any

import open_clip
import torch
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors.torch import load_file

from shrike_avqa.errors import InputError

CONFIG_FILE = "open_clip_config.json"
WEIGHTS_FILE = "open_clip_model.safetensors"


def load_clip(name: str, pretrained: str) -> Any:
    """open_clip's model, its weights mapped from disk: a tower that is not used is not read."""
    config = _config(name)
    with torch.device("meta"):
        model = open_clip.CLIP(**config)
    model.load_state_dict(load_file(_find_weights(name, pretrained)), assign=True)
    return model.eval().requires_grad_(False)


def hub_repository(name: str, pretrained: str) -> str | None:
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
    return str(source["hf_hub"]).rstrip("/")


def _find_weights(name: str, pretrained: str) -> Path:
    """The hub is asked only if the weights have not been downloaded before."""
    if (repository := hub_repository(name, pretrained)) is None:
        return Path(name, WEIGHTS_FILE)
    cached = try_to_load_from_cache(repository, WEIGHTS_FILE)
    try:
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(repository, WEIGHTS_FILE)
        )
    except Exception as error:  # Each release of the hub's client has its own HTTP library.
        raise InputError(
            f"The CLIP weights {repository} could not be downloaded ({type(error).__name__}). "
            f"Where the hub can be reached, run `hf download {repository} {WEIGHTS_FILE}`, and "
            "copy its cache (HF_HOME) here."
        ) from error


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
