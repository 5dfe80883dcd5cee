"""What is set for a whole process: by our own programs, and never by the Python API."""

import ctypes
import importlib
import os
import platform
import random
import sys
from types import ModuleType

# These keep the libraries from reporting on their use. Every process that we start gets them.
QUIET = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}


def keep_freed_memory() -> None:
    """Make glibc reuse large blocks, for the rest of the process.

    By default it returns each to the kernel, and every step then faults its tensors' pages in
    afresh, which on a CPU takes as long as the arithmetic.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # from malloc.h
        libc = ctypes.CDLL(None)
        libc.mallopt(trim_threshold, 2**31 - 1)
        libc.mallopt(mmap_max, 0)


def import_open_clip_alone() -> None:
    """open_clip imports these two if it can, which takes a second, and CLIP needs neither."""
    hidden = [name for name in ("timm", "transformers") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    importlib.import_module("open_clip")
    for name in hidden:
        del sys.modules[name]


def import_cleanly(name: str) -> ModuleType:
    """Libraries set variables and draw random numbers as they load, in what is a user's process."""
    variables, state = set(os.environ), random.getstate()
    module = importlib.import_module(name)
    random.setstate(state)
    for added in os.environ.keys() - variables:
        del os.environ[added]
    return module
