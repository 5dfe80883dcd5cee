"""Fit a network for a stage: with progress, curves, and a checkpoint that outlives a kill."""

import logging
from contextlib import AbstractContextManager
from pathlib import Path

from dvclive.live import Live

from shrike_avqa.errors import InputError
from shrike_avqa.models.runtime import Runtime
from shrike_avqa.models.settings import Schedule
from shrike_avqa.models.training.checkpoint import Metrics
from shrike_avqa.models.training.loop import Diverged, Observer, Task, fit
from shrike_avqa.pipeline.locks import exclusively
from shrike_avqa.pipeline.monitor import Advance, Monitor
from shrike_avqa.pipeline.training.cards import TrainingRun
from shrike_avqa.pipeline.work.cache import WorkCache, make_key
from shrike_avqa.pipeline.workspace.template import code_digest


class _Curves(Observer):
    def __init__(self, name: str, live: Live, monitor: Monitor) -> None:
        self._name, self._live, self._monitor = name, live, monitor

    def steps(self, total: int, first: int) -> AbstractContextManager[Advance]:
        if first:
            self._monitor.say(f"{self._name}: going on from step {first:,} of {total:,}")
        return self._monitor.progress(self._name, total, "steps", first)

    def epoch(self, metrics: Metrics) -> None:
        for name, value in metrics.items():
            if name != "score":
                self._live.log_metric(name, value)
        self._live.next_step()


def fit_resumably(
    task: Task, schedule: Schedule, runtime: Runtime, inputs: object, curves: Path, monitor: Monitor
) -> TrainingRun:
    """Train `task`, with DVCLive's curves in `curves`, which also names the run.

    `inputs` stands, in JSON values, for the data and the settings. With the code it names the
    checkpoint, so that a run never goes on from one that was made with anything else.
    """
    name, precision = curves.name, "bf16" if runtime.half else "fp32"
    key = make_key(name, inputs, precision, code_digest("models", "pipeline/training"))
    cache = WorkCache.default()
    checkpoint = cache.file("checkpoints", f"{key}.safetensors")
    logging.getLogger("dvclive").setLevel(logging.ERROR)
    live = Live(str(curves), dvcyaml=False, save_dvc_exp=False)
    with exclusively(cache.file("locks", key), "the same training elsewhere", monitor.say):
        try:
            progress = fit(task, schedule, runtime, checkpoint, _Curves(name, live, monitor))
        except Diverged as error:
            raise InputError(f"{name}: {error} Lower the learning_rate.") from None
        checkpoint.unlink(missing_ok=True)
    kept = progress.history[progress.best_epoch]
    figures = ", ".join(f"{k.replace('_', ' ')} {v:.2f}" for k, v in kept.items() if k != "score")
    monitor.say(f"{name}: kept epoch {progress.best_epoch + 1} of {schedule.epochs}; {figures}")
    return TrainingRun(
        history=progress.history,
        best_epoch=progress.best_epoch,
        samples=task.size,
        precision=precision,
        device=runtime.device.type,
    )
