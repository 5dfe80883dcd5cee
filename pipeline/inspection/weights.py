"""Whether the device and the models that the settings name can be had. Nothing is downloaded."""

import shlex
import shutil
import urllib.request
from pathlib import Path

import torch
from huggingface_hub import get_hf_file_metadata, hf_hub_url, try_to_load_from_cache
from torchvggish import VGGISH_WEIGHTS

from shrike_avqa.annotation.backends import registry
from shrike_avqa.annotation.backends.installed import check_installed
from shrike_avqa.annotation.backends.interface import Resources
from shrike_avqa.annotation.backends.weights import model_folder
from shrike_avqa.device import choose_device, choose_dtype
from shrike_avqa.errors import InputError
from shrike_avqa.features.encoders.audio import load_vggish
from shrike_avqa.features.encoders.checkpoint import WEIGHTS_FILE, hub_repository
from shrike_avqa.pipeline.settings import Settings

WAIT = 15  # seconds


def check_device(settings: Settings) -> str:
    """Each check returns what it found, or raises `InputError`."""
    device, count = choose_device(settings.run.device), torch.cuda.device_count()
    if device.type == "cuda":
        return f"{torch.cuda.get_device_name(device)}, of {count} visible"
    if count and settings.run.device == "auto":
        raise InputError(
            f"There is a GPU, but this torch, built for CUDA {torch.version.cuda}, cannot use it. "
            "Update the driver, install a torch that suits it, or set run.device to cpu."
        )
    return f"{device.type}, in {str(choose_dtype('auto', device)).removeprefix('torch.')}"


def check_clip(name: str, pretrained: str) -> str:
    """CLIP's weights."""
    repository = hub_repository(name, pretrained)
    return f"{name} is a local folder" if repository is None else _on_hub(repository, WEIGHTS_FILE)


def check_audio(settings: Settings) -> str:
    """VGGish's weights, if they are needed."""
    features = settings.features
    if features.audio == "logmel":
        return "logmel needs no weights"
    cached = Path(torch.hub.get_dir(), "checkpoints", VGGISH_WEIGHTS.rpartition("/")[2])
    if features.vggish_weights or cached.exists():
        load_vggish(features.vggish_weights)
        return "VGGish's weights load"
    try:
        urllib.request.urlopen(VGGISH_WEIGHTS, timeout=WAIT).close()
    except OSError as error:
        raise InputError(
            f"VGGish's weights are not here and cannot be fetched ({error}). Download "
            f"{VGGISH_WEIGHTS} and set features.vggish_weights to its path."
        ) from error
    return "VGGish's weights will be downloaded"


def check_annotator(settings: Settings) -> str:
    """The packages and weights, or else the server, which gets the run's own first request."""
    annotate, run = settings.annotate, settings.run
    info = registry.describe(annotate)
    check_installed(annotate)
    if annotate.backend == "zero_shot":
        return check_clip(info.model, "openai")
    if annotate.backend != "server":
        if Path(info.model).expanduser().is_dir():
            return f"{model_folder(info.model, None)} is whole"
        return _on_hub(info.model, "config.json", info.revision)
    if annotate.server_command:
        program = shlex.split(annotate.server_command)[0]
        if not shutil.which(program):
            raise InputError(f"annotate.server_command starts {program}, which is not on the PATH.")
        return f"{program} will be started"
    registry.load_annotator(annotate, Resources(run.device, 1, run.request_timeout))
    return f"{info.model} answers at {annotate.url}"


def _on_hub(repository: str, file: str, revision: str | None = None) -> str:
    try:
        if isinstance(try_to_load_from_cache(repository, file, revision=revision), str):
            return f"{repository} is in the Hugging Face cache"
        get_hf_file_metadata(hf_hub_url(repository, file, revision=revision), timeout=WAIT)
    except Exception as error:  # Each release of the hub's client has its own HTTP library.
        raise InputError(
            f"{repository} is not here and cannot be fetched ({type(error).__name__}). Where the "
            f"hub can be reached, run `hf download {repository}` and copy HF_HOME here."
        ) from error
    return f"{repository} will be downloaded"
