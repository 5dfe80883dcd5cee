"""Choose how a stage runs. Prefect and Dask are slow to import, and are left alone unless set."""

import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.work.display import Display, Terminal
from shrike_avqa.pipeline.work.executor import Executor, Workers
from shrike_avqa.pipeline.work.pool import WorkerPool
from shrike_avqa.pipeline.work.task import Job


def dispatch(name: str, stage: Callable[[Display, Executor], None], folder: Path) -> None:
    """Call `stage` with a terminal and an executor; as a flow, if PREFECT_API_URL is set."""
    executor = Executor(folder, _workers)
    if os.environ.get("PREFECT_API_URL") and name != "stamp":  # That one has nothing to record.
        from shrike_avqa.pipeline.orchestration.stage_flow import run_as_flow

        run_as_flow(name, stage, executor)
    else:
        stage(Terminal(), executor)


def _workers(job: Job) -> Workers:
    # A task that only sends requests stays here, where its server's address and key hold.
    if not job.task.run.cluster or job.task.needs == "server":
        return WorkerPool(job)
    if find_spec("distributed") is None:
        raise InputError(
            "run.cluster needs Dask. Install shrike-avqa[dask] on every machine, as with "
            "`pip install '.[dask]'` in the checkout, or set run.cluster to null."
        )
    from shrike_avqa.pipeline.orchestration.cluster import Cluster

    return Cluster(job, Terminal().say)
