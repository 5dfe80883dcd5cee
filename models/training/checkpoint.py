"""What a run needs to go on after it was killed."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor, nn

Metrics = dict[str, float]


@dataclass
class Progress:
    """One entry of `history` a finished epoch, and the weights of the best one."""

    history: list[Metrics] = field(default_factory=list)
    best_epoch: int = 0
    best_weights: dict[str, Tensor] = field(default_factory=dict)


def save_checkpoint(
    path: Path, network: nn.Module, optimiser: torch.optim.Optimizer, progress: Progress
) -> None:
    """Replace `path` in one step. Random state is not saved: each epoch seeds its own."""
    groups = {"network": network.state_dict(), "best": progress.best_weights}
    groups |= {str(index): state for index, state in optimiser.state_dict()["state"].items()}
    tensors = {f"{name}/{key}": t for name, group in groups.items() for key, t in group.items()}
    partial = path.with_suffix(".partial")
    save_file(tensors, partial, {"progress": json.dumps([progress.history, progress.best_epoch])})
    with partial.open("rb+") as file:
        os.fsync(file.fileno())
    partial.replace(path)


def load_checkpoint(path: Path, network: nn.Module, optimiser: torch.optim.Optimizer) -> Progress:
    """Restore both in place. A missing or cut-off checkpoint means starting from the beginning."""
    groups: dict[str, dict[str, Tensor]] = {}
    try:
        with safe_open(path, "pt") as file:
            history, best_epoch = json.loads(file.metadata()["progress"])
            for key in file.keys():  # noqa: SIM118 (it is no dictionary)
                group, _, name = key.partition("/")
                groups.setdefault(group, {})[name] = file.get_tensor(key).clone()
    except (FileNotFoundError, SafetensorError):
        return Progress()
    network.load_state_dict(groups.pop("network"))
    best = groups.pop("best")
    # Not `load_state_dict`, which would swap the learning rate's tensor for a copy.
    for index, parameter in enumerate(optimiser.param_groups[0]["params"]):
        state = groups.get(str(index), {})
        optimiser.state[parameter] = {name: t.to(parameter.device) for name, t in state.items()}
    return Progress(history, best_epoch, best)
