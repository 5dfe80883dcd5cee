"""Find a language model's files, and load them whole or not at all."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from safetensors import SafetensorError

from shrike_avqa.errors import InputError

# No pickles, and none of the sample media or other runtimes' exports that sit in sub-folders.
_WANTED = ["*.safetensors", "*.json", "*.jinja", "*.txt", "*.model", "*.py"]
_UNWANTED = ["*/*"]


def model_folder(model: str, revision: str | None) -> Path:
    """The folder `model`, or else that hub model's snapshot. The cache is tried first."""
    folder = Path(model).expanduser()
    if not folder.is_dir():
        folder = _snapshot(model, revision)
    if not _is_whole(folder):
        raise InputError(
            f"{folder} lacks config.json or some of its safetensors weights. Download the model "
            "again. Pickled weights (.bin, .pt) are never loaded: convert them to safetensors."
        )
    return folder


def load_network(loader: Any, folder: Path, device: torch.device, **options: object) -> Any:
    """`loader.from_pretrained`, on `device`, but refusing to fill gaps with random weights."""
    try:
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


def _snapshot(model: str, revision: str | None) -> Path:
    def fetch(offline: bool) -> Path:
        return Path(
            snapshot_download(
                model,
                revision=revision,
                allow_patterns=_WANTED,
                ignore_patterns=_UNWANTED,
                local_files_only=offline,
            )
        )

    with suppress(OSError, ValueError):
        if _is_whole(cached := fetch(offline=True)):
            return cached
    try:
        return fetch(offline=False)
    except Exception as error:  # each release of the hub's client has its own HTTP library
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{model} is not a folder, is not cached, and could not be downloaded: {cause}\n"
            f"Where the hub can be reached, run `hf download {model} --revision {revision} "
            "--local-dir DIR`, then set annotate.model to DIR."
        ) from error


def _is_whole(folder: Path) -> bool:
    """An interrupted download leaves a snapshot that has its small files but not every shard."""
    index = folder / "model.safetensors.index.json"
    shards = {"model.safetensors"}
    if index.is_file():
        shards = set(json.loads(index.read_text())["weight_map"].values())
    return all((folder / name).is_file() for name in {"config.json", *shards})
