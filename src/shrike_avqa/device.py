"""Where a network runs, and in which number format."""

import ctypes
import platform

import torch

from shrike_avqa.errors import InputError

DTYPES = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}


def choose_device(name: str) -> torch.device:
    """The device called `name`, made ready; `auto` is a CUDA GPU, or else the CPU."""
    device = torch.device(name.replace("auto", "cuda" if torch.cuda.is_available() else "cpu"))
    if device.type == "cpu":
        _keep_freed_memory()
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


def _keep_freed_memory() -> None:
    """Make glibc reuse large blocks, for the rest of the process.

    By default it returns each to the kernel, and every step then faults its tensors' pages in
    afresh, which on a CPU takes as long as the arithmetic.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)
