"""Find a language model's files, and load them whole or not at all."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError

from shrike_avqa.errors import InputError
from shrike_avqa.features.hub import Published

MODEL_FILES = ("config.json", "*.safetensors", "*.json", "*.jinja", "*.txt", "*.model", "*.py")


def model_folder(model: str, revision: str | None) -> Path:
    """The folder `model`, or else that hub model's snapshot. The cache is tried first."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        folder = Published(model, MODEL_FILES, revision).fetch(_is_whole)
    if not _is_whole(folder):
        raise InputError(
            f"{folder} lacks config.json or some of its safetensors weights. Download the model "
            "again. Pickled weights (.bin, .pt) are never loaded: convert them to safetensors."
        )
    return folder


def load_network(loader: Any, folder: Path, device: torch.device, **options: object) -> Any:
    """`loader.from_pretrained`, on `device`, but refusing to fill gaps with random weights."""
    try:
        with _quietly():
            network, report = loader.from_pretrained(
                str(folder), use_safetensors=True, output_loading_info=True, **options
            )
        network.to(device)
    except (OSError, SafetensorError) as error:
        raise InputError(f"Cannot read {folder}: {error}\nDownload the model again.") from error
    except torch.OutOfMemoryError as error:
        raise InputError(
            f"The model does not fit on {device}. Stop other programs that use it, "
            "or set annotate.model to a smaller model."
        ) from error
    if missing := sorted(report["missing_keys"]):
        raise InputError(
            f"{folder} lacks {len(missing)} of the model's weights, such as {missing[0]}. "
            "Download the model again, or check annotate.model and annotate.backend."
        )
    return network.eval()


def load_tokenizer(folder: Path) -> Any:
    """The model's own."""
    from transformers import AutoTokenizer

    try:
        with _quietly():
            return AutoTokenizer.from_pretrained(folder, trust_remote_code=False)
    except (OSError, ValueError, ImportError) as error:
        raise InputError(f"Cannot read the tokenizer in {folder}: {error}") from error


@contextmanager
def _quietly() -> Iterator[None]:
    """transformers draws a bar for each load, and lists every weight of a tower left unread."""
    from transformers.utils import logging

    level, draws = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(level)
        if draws:
            logging.enable_progress_bar()


def _is_whole(folder: Path) -> bool:
    """An interrupted download leaves a snapshot that has its small files but not every shard."""
    index = folder / "model.safetensors.index.json"
    shards = {"model.safetensors"}
    if index.is_file():
        shards = set(json.loads(index.read_text())["weight_map"].values())
    return all((folder / name).is_file() for name in {"config.json", *shards})
