"""Fit a network for a stage: with progress, curves, and a checkpoint that outlives a kill."""

import logging
import re
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from dvclive.live import Live

from shrike_avqa.errors import InputError
from shrike_avqa.models.runtime import Runtime
from shrike_avqa.models.settings import Schedule
from shrike_avqa.models.training.checkpoint import Metrics
from shrike_avqa.models.training.loop import Diverged, Observer, Task, fit
from shrike_avqa.pipeline.data.cards import TrainingRun
from shrike_avqa.pipeline.work.cache import WorkCache, exclusively, make_key
from shrike_avqa.pipeline.work.display import Advance, Display


class _Curves(Observer):
    def __init__(self, name: str, live: Live, display: Display) -> None:
        self._name, self._live, self._display = name, live, display

    def steps(self, total: int, first: int) -> AbstractContextManager[Advance]:
        if first == total:
            self._display.say(f"{self._name}: the work cache has this very training, finished")
        elif first:
            self._display.say(f"{self._name}: going on from step {first:,} of {total:,}")
        return self._display.progress(self._name, total, "steps", first)

    def epoch(self, metrics: Metrics) -> None:
        for name, value in metrics.items():
            if name != "score":
                self._live.log_metric(name, value)
        self._live.next_step()


@dataclass(frozen=True)
class _Checkpoint:
    """In the work cache, which writes it whole or not at all, and checks it when it is read."""

    key: str

    def read_bytes(self) -> bytes:
        return WorkCache.default().get("checkpoints", self.key) or b""

    def write_bytes(self, data: bytes) -> None:
        WorkCache.default().put("checkpoints", self.key, data)


def fit_resumably(
    task: Task, schedule: Schedule, runtime: Runtime, inputs: object, curves: Path, display: Display
) -> TrainingRun:
    """Train `task`, with DVCLive's curves in `curves`, which also names the run.

    `inputs` stands, in JSON values, for the data, the settings and the code. It names the
    checkpoint, so a run never goes on from another, and is done again only under `dvc --force`.
    """
    name, precision = curves.name, "bf16" if runtime.half else "fp32"
    key = make_key(name, inputs, precision, runtime.device.type)
    logging.getLogger("dvclive").setLevel(logging.ERROR)
    observer = _Curves(name, Live(str(curves), dvcyaml=False, save_dvc_exp=False), display)
    cache, finished = WorkCache.default(), make_key(key, "finished")
    with exclusively(cache.lock_file(key), "the same training", display.say):
        if cache.get("checkpoints", finished) is not None and _is_forced():
            cache.remove("checkpoints", key)
            cache.remove("checkpoints", finished)
        try:
            progress = fit(task, schedule, runtime, _Checkpoint(key), observer)
        except Diverged as error:
            raise InputError(f"{name}: {error} Lower the learning_rate.") from None
        cache.put("checkpoints", finished, b"")
    kept = progress.history[progress.best_epoch]
    figures = ", ".join(f"{k.replace('_', ' ')} {v:.2f}" for k, v in kept.items() if k != "score")
    display.say(f"{name}: kept epoch {progress.best_epoch + 1} of {schedule.epochs}; {figures}")
    return TrainingRun(
        history=progress.history,
        best_epoch=progress.best_epoch,
        samples=task.size,
        precision=precision,
        device=runtime.device.type,
    )


def _is_forced() -> bool:
    """DVC tells a stage nothing of its options, so they are read off its command line."""
    with suppress(psutil.Error):
        for parent in psutil.Process().parents()[:2]:  # There may be a shell between.
            if {"repro", "exp"} & {*(words := parent.cmdline())}:
                return any(re.fullmatch(r"--force|-[a-zA-Z]*f[a-zA-Z]*", word) for word in words)
    return False
