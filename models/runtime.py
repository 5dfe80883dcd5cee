"""Where and how a network runs."""

from dataclasses import dataclass
from typing import Literal

import torch


@dataclass(frozen=True)
class Runtime:
    """Weights are always fp32. `half` runs the products in bf16, which needs no loss scaling."""

    device: torch.device
    half: bool
    compile: bool | Literal["auto"] = False

    def autocast(self) -> torch.autocast:
        """The context for a forward pass. A CUDA graph cannot hold autocast's cache of weights."""
        return torch.autocast(self.device.type, torch.bfloat16, self.half, cache_enabled=False)
