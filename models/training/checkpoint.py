"""What a run needs to go on after it was killed."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol

import torch
from safetensors import SafetensorError
from safetensors.torch import load, save
from torch import Tensor

from shrike_avqa.models.training.step import Stepper

Metrics = dict[str, float]


@dataclass
class Progress:
    """One entry of `history` a finished epoch, and the weights of the best one."""

    history: list[Metrics] = field(default_factory=list)
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)


class Store(Protocol):
    """Where a checkpoint is kept, such as a `Path`."""

    def read_bytes(self) -> bytes: ...

    def write_bytes(self, data: bytes, /) -> object: ...


def to_bytes(tensors: Mapping[str, Tensor]) -> bytes:
    """As safetensors, which itself refuses tied and transposed weights."""
    uses = Counter(t.untyped_storage().data_ptr() for t in tensors.values())
    tied = {name for name, t in tensors.items() if uses[t.untyped_storage().data_ptr()] > 1}
    return save({n: (t.clone() if n in tied else t).contiguous() for n, t in tensors.items()})


def save_checkpoint(store: Store, progress: Progress, stepper: Stepper | None) -> None:
    """A finished run needs no `stepper`. Random state is not saved: each epoch seeds its own."""
    figures = json.dumps([progress.history, progress.best_epoch]).encode()
    groups = {"best": progress.best_weights}
    groups["progress"] = {"json": torch.frombuffer(bytearray(figures), dtype=torch.uint8)}
    if stepper:
        groups["network"] = stepper.network.state_dict()
        groups |= {str(n): state for n, state in stepper.optimiser.state_dict()["state"].items()}
    store.write_bytes(to_bytes({f"{n}/{k}": t for n, g in groups.items() for k, t in g.items()}))


def load_checkpoint(store: Store, stepper: Stepper) -> Progress:
    """Restore the network and optimiser in place. Without a whole checkpoint, a run begins anew."""
    groups: defaultdict[str, dict[str, Tensor]] = defaultdict(dict)
    try:
        for key, tensor in load(store.read_bytes()).items():
            group, _, name = key.partition("/")
            groups[group][name] = tensor.clone()
    except (FileNotFoundError, SafetensorError):
        return Progress()
    stepper.network.load_state_dict(groups["network"] or groups["best"])
    # Not `load_state_dict`, which would swap the learning rate's tensor for a copy.
    for n, parameter in enumerate(stepper.optimiser.param_groups[0]["params"]):
        state = {name: t.to(parameter.device) for name, t in groups[str(n)].items()}
        stepper.optimiser.state[parameter] = state
    history, best_epoch = json.loads(groups["progress"]["json"].numpy().tobytes())
    return Progress(history, best_epoch, groups["best"])
