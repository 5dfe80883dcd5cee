"""Whether the device and the models that the settings name can be had. Nothing is downloaded."""

import shlex
import shutil
import urllib.request
from pathlib import Path

import torch
from torchvggish import VGGISH_WEIGHTS

from shrike_avqa.annotation.backends import registry
from shrike_avqa.annotation.backends.installed import check_installed
from shrike_avqa.annotation.backends.interface import Resources
from shrike_avqa.annotation.backends.weights import MODEL_FILES, model_folder
from shrike_avqa.device import choose_device, choose_dtype
from shrike_avqa.errors import InputError
from shrike_avqa.features.encoders.audio import load_vggish
from shrike_avqa.features.encoders.checkpoint import published_clip
from shrike_avqa.features.hub import WAIT, Published
from shrike_avqa.pipeline.fitting.networks import import_network
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.settings import Settings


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
    published = published_clip(name, pretrained)
    return published.check() if published else f"{name} is a local folder"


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
    if not settings.model.scene_graph:
        return "none is needed, since model.scene_graph is false"
    info = registry.describe(annotate)
    check_installed(annotate)
    if annotate.backend == "zero_shot":
        is_clip = registry.is_open_clip(info.model)
        namer = (
            check_clip(info.model, "openai") if is_clip else _check_model(info.model, info.revision)
        )
        return f"{namer}; {_check_model(*registry.detector_of(annotate))}"
    if annotate.backend != "server":
        return _check_model(info.model, info.revision)
    if annotate.server_command:
        program = shlex.split(annotate.server_command)[0]
        if not shutil.which(program):
            raise InputError(f"annotate.server_command starts {program}, which is not on the PATH.")
        return f"{program} will be started"
    registry.load_annotator(annotate, Resources(run.device, 1, run.request_timeout))
    return f"{info.model} answers at {annotate.url}"


def _check_model(name: str, revision: str | None) -> str:
    if Path(name).expanduser().is_dir():
        return f"{model_folder(name, None)} is whole"
    return Published(name, MODEL_FILES, revision).check()


def check_network(workspace: Workspace) -> str:
    """A user's own must import."""
    if (settings := workspace.settings.train_answer).is_own:
        import_network(settings.network, workspace.code_folders)
    return settings.network
