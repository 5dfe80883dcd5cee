"""One optimiser step, as fast as the device allows."""

import os
import shutil
import sysconfig
import warnings
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves, tree_map_only

from shrike_avqa.models.runtime import Runtime

WARM_UP_STEPS = 3  # before a capture: they compile, choose kernels and make the optimiser's state
WORTH_COMPILING = 5_000  # steps; compiling takes about a minute


def should_compile(runtime: Runtime, steps: int) -> bool:
    """`auto` compiles long runs on a GPU, where the compilers that this needs are installed."""
    if runtime.compile != "auto":
        return runtime.compile
    return (
        runtime.device.type == "cuda"
        and steps >= WORTH_COMPILING
        and torch.cuda.get_device_capability(runtime.device) >= (8, 0)
        and find_spec("triton") is not None
        and shutil.which(os.environ.get("CC", "gcc")) is not None
        and Path(sysconfig.get_path("include"), "Python.h").exists()
    )


class Stepper:
    """Calls `loss(*batch)`, goes backward and updates, without waiting for the device.

    A `static` loss never leaves the device. On a GPU its whole step is captured in a CUDA graph
    and replayed, since launching some thousand small kernels takes longer than running them.
    """

    def __init__(
        self,
        network: nn.Module,
        loss: Callable[..., Tensor],
        runtime: Runtime,
        *,
        static: bool,
        compiled: bool,
    ) -> None:
        self.network, self.runtime, self._loss = network, runtime, loss
        self._fast_loss = torch.compile(loss, dynamic=False) if compiled and static else loss
        self._captures = static and runtime.device.type == "cuda" and runtime.compile is not False
        warnings.filterwarnings("ignore", "This instance was constructed with capturable=True")
        self._rate = torch.zeros((), device=runtime.device)  # A graph reads it at each replay.
        self.optimiser = torch.optim.Adam(
            network.parameters(), self._rate, fused=True, capturable=self._captures
        )
        self._warmed = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, batch: tuple[Any, ...], rate: float, full: bool = True) -> Tensor:
        """The batch's loss, valid until the next call. `full` batches all have one shape."""
        self._rate.fill_(rate)
        if not full:
            return self._step(self._loss, batch)
        if not self._captures:
            return self._fast_step(batch)
        with torch.cuda.device(self.runtime.device):
            return self._warm_up(batch) if self._warmed < WARM_UP_STEPS else self._replay(batch)

    def _step(self, loss: Callable[..., Tensor], batch: tuple[Any, ...]) -> Tensor:
        self.optimiser.zero_grad()
        with self.runtime.autocast():
            value = loss(*batch)
        value.backward()
        self.optimiser.step()
        return value.detach()

    def _fast_step(self, batch: tuple[Any, ...]) -> Tensor:
        try:
            return self._step(self._fast_loss, batch)
        except torch._dynamo.exc.TorchDynamoException as error:  # No weight has moved yet.
            if self.runtime.compile != "auto":
                raise
            warnings.warn(f"Training goes on uncompiled: {error}", stacklevel=1)
            self._fast_loss = self._loss
            return self._step(self._loss, batch)

    def _warm_up(self, batch: tuple[Any, ...]) -> Tensor:
        """A real step, on a side stream as CUDA asks of the steps before a capture."""
        self._warmed += 1
        side = torch.cuda.Stream()
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            value = self._fast_step(batch)
        torch.cuda.synchronize()
        return value

    def _replay(self, batch: tuple[Any, ...]) -> Tensor:
        if self._graph is None:
            self._inputs = tree_map_only(Tensor, torch.clone, batch)
            self._graph = torch.cuda.CUDAGraph()
            self.optimiser.zero_grad()
            with torch.cuda.graph(self._graph):
                self._value = self._step(self._fast_loss, self._inputs)
        for held, new in zip(tree_leaves(self._inputs), tree_leaves(batch), strict=True):
            if held is not None:
                held.copy_(new)
        self._graph.replay()
        return self._value
