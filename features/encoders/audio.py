"""Sound as one vector a second: VGGish's embedding, or statistics of its mel bands."""

import pickle
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvggish import VGG, VGGISH_WEIGHTS, make_layers, mel_features
from torchvggish import vggish_params as spec

from shrike_avqa.errors import InputError
from shrike_avqa.features.settings import FeatureSettings

WINDOW, HOP, FFT = 400, 160, 512  # VGGish's 25 ms windows, every 10 ms, at 16 kHz


class AudioEncoder(nn.Module):
    """Each second is taken alone: VGGish's own hop of 0.96 s would drift from the picture."""

    window: Tensor
    mel: Tensor

    def __init__(self, settings: FeatureSettings, device: torch.device) -> None:
        super().__init__()
        mel = mel_features.spectrogram_to_mel_matrix(
            spec.NUM_MEL_BINS, FFT // 2 + 1, spec.SAMPLE_RATE, spec.MEL_MIN_HZ, spec.MEL_MAX_HZ
        )
        self.register_buffer("mel", torch.from_numpy(mel).float())
        self.register_buffer("window", torch.hann_window(WINDOW))
        self.network = load_vggish(settings.vggish_weights) if settings.audio == "vggish" else None
        self.to(device)

    def log_mel(self, sound: Tensor) -> Tensor:
        """VGGish's input `[B, 96, 64]` for the seconds `sound [B, 16000]`."""
        windows = sound.to(self.mel.device).unfold(-1, WINDOW, HOP)[:, : spec.NUM_FRAMES]
        magnitudes = torch.fft.rfft(windows * self.window, FFT).abs()
        return torch.log(magnitudes @ self.mel + spec.LOG_OFFSET)

    @torch.inference_mode()
    def forward(self, sound: Tensor) -> Tensor:
        """Embeddings `[B, 128]`."""
        bands = self.log_mel(sound)
        if self.network is None:
            return torch.cat([bands.mean(dim=1), bands.std(dim=1, correction=0)], dim=-1)
        embeddings: Tensor = self.network(bands[:, None])
        return embeddings


def load_vggish(local_file: str | None) -> nn.Module:
    """VGGish without its PCA, from a local state dict or else from the published weights."""
    with torch.device("meta"):
        network: nn.Module = VGG(make_layers(), postprocess=False)
    try:
        if local_file is None:
            weights = torch.hub.load_state_dict_from_url(
                VGGISH_WEIGHTS, map_location="cpu", check_hash=True, weights_only=True
            )
        elif Path(local_file).suffix == ".safetensors":
            weights = load_file(local_file)
        else:
            weights = torch.load(local_file, map_location="cpu", weights_only=True)
        network.load_state_dict(weights, assign=True)
    except (OSError, EOFError, RuntimeError, pickle.UnpicklingError, SafetensorError) as error:
        raise InputError(
            f"VGGish's weights could not be loaded from {local_file or 'their home'} "
            f"({str(error).partition(chr(10))[0]}). Download {VGGISH_WEIGHTS} and set "
            "features.vggish_weights to its path, or set features.audio to logmel."
        ) from error
    return network.eval().requires_grad_(False)
