"""The training loop that every network here is fitted with."""

import math
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, Protocol

import numpy as np
import torch
from torch import Tensor, nn

from shrike_avqa.models.runtime import Runtime
from shrike_avqa.models.settings import Schedule
from shrike_avqa.models.training.checkpoint import (
    Metrics,
    Progress,
    Store,
    load_checkpoint,
    save_checkpoint,
)
from shrike_avqa.models.training.step import Stepper, should_compile

WARM_UP_SHARE = 0.05  # of the steps, under cosine decay
CHECKPOINT_SHARE = 0.1  # of the time, at most


class Diverged(ArithmeticError):
    """The loss is no longer a number."""


class Task(Protocol):
    """A network, its data and its loss."""

    size: int  # of the training set
    static: bool  # the loss stays on the device, and full batches have one shape
    network: nn.Module

    def order(self, random: np.random.Generator) -> Tensor:
        """The rows of an epoch. Consecutive ones make a batch."""
        return torch.from_numpy(random.permutation(self.size))

    def batch(self, rows: Tensor) -> tuple[Any, ...]:
        """The arguments of `loss` for these rows of the training set."""

    def loss(self, *batch: Any) -> Tensor: ...

    def validate(self) -> tuple[float, Metrics]:
        """A score, higher for a better network, and figures to report."""


class Observer:
    """Follows a run. This one shows nothing."""

    def steps(self, total: int, first: int) -> AbstractContextManager[Callable[[int], None]]:
        """Gives what to call with the number of steps done. A resumed run has done `first`."""
        return nullcontext(lambda done: None)

    def epoch(self, metrics: Metrics) -> None:
        """Told of each finished epoch, restored ones too."""


def learning_rate(schedule: Schedule, step: int, steps_per_epoch: int) -> float:
    """The rate of step number `step`, counted from zero over all epochs."""
    if schedule.decay == "step":
        return schedule.learning_rate * 0.1 ** (step // steps_per_epoch // schedule.decay_every)
    done = (step + 0.5) / (schedule.epochs * steps_per_epoch)
    return schedule.learning_rate * min(done / WARM_UP_SHARE, (1 + math.cos(math.pi * done)) / 2)


def make_stepper(task: Task, runtime: Runtime, steps: int) -> Stepper:
    """The optimiser step for a run of `steps` steps."""
    compiled = should_compile(runtime, steps)
    return Stepper(task.network, task.loss, runtime, static=task.static, compiled=compiled)


def fit(
    task: Task, schedule: Schedule, runtime: Runtime, checkpoint: Store, observer: Observer
) -> Progress:
    """Train, and leave the network with its best epoch's weights, the later one on a tie.

    A run goes on from `checkpoint` if there is one, and ends as an unbroken run would. The
    finished run stays there.
    """
    per_epoch = math.ceil(task.size / schedule.batch_size)
    stepper = make_stepper(task, runtime, schedule.epochs * per_epoch)
    progress = load_checkpoint(checkpoint, stepper)
    for metrics in progress.history:
        observer.epoch(metrics)

    next_save, first = 0.0, len(progress.history)
    with observer.steps(schedule.epochs * per_epoch, first * per_epoch) as advance:
        for epoch in range(first, schedule.epochs):
            loss = _train_epoch(task, schedule, stepper, epoch, advance)
            score, figures = task.validate()
            if not all(map(math.isfinite, [loss, *figures.values()])):
                raise Diverged(f"The loss stopped being a number in epoch {epoch + 1}.")
            progress.history.append({"train_loss": loss, "score": score, **figures})
            if score >= progress.history[progress.best_epoch]["score"]:
                progress.best_epoch = epoch
                progress.best_weights = {k: t.clone() for k, t in task.network.state_dict().items()}
            if (start := time.monotonic()) >= next_save or epoch + 1 == schedule.epochs:
                save_checkpoint(
                    checkpoint, progress, stepper if epoch + 1 < schedule.epochs else None
                )
                next_save = start + (time.monotonic() - start) / CHECKPOINT_SHARE
            observer.epoch(progress.history[-1])

    task.network.load_state_dict(progress.best_weights)
    task.network.eval()
    return progress


def _train_epoch(
    task: Task, schedule: Schedule, stepper: Stepper, epoch: int, advance: Callable[[int], None]
) -> float:
    """The mean loss, or NaN if the network is ruined. It waits for the device only at its end."""
    random = np.random.default_rng([schedule.seed, epoch])
    torch.manual_seed(random.integers(2**62))
    batches = task.order(random).split(schedule.batch_size)
    task.network.train()
    total = torch.zeros(())
    for step, rows in enumerate(batches, epoch * len(batches)):
        rate = learning_rate(schedule, step, len(batches))
        batch, is_full = task.batch(rows), len(rows) == schedule.batch_size
        total = total + stepper(batch, rate, is_full) * len(rows)
        advance(step + 1)
    task.network.eval()
    with torch.no_grad(), stepper.runtime.autocast():  # No loss above has seen the last step.
        is_sound = task.loss(*batch).isfinite()
    return total.item() / task.size if is_sound else math.nan
