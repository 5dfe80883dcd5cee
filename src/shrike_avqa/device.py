"""Where a network runs, and in which number format."""

import torch

from shrike_avqa.errors import InputError

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def choose_device(name: str) -> torch.device:
    """The device called `name`; `auto` is a CUDA GPU, or else the CPU."""
    device = torch.device(name.replace("auto", "cuda" if torch.cuda.is_available() else "cpu"))
    if (
        device.type != "cpu"
        and (device.index or 0) >= torch.get_device_module(device).device_count()
    ):
        raise InputError(f"run.device is {name}, but torch finds no such device. Set it to auto.")
    return device


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    """The format called `precision`; `auto` is half precision only where that is the faster."""
    if precision != "auto":
        return DTYPES[precision]
    if device.type == "cpu":
        # Without these instructions bf16 is emulated, and several times slower than fp32.
        return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    if device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False):
        return torch.bfloat16
    return torch.float16
