"""Take videos through a task: from the cache where it has them, and through workers where not."""

import math
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import closing
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.work.cache import WorkCache, exclusively
from shrike_avqa.pipeline.work.display import Display, Table, counted
from shrike_avqa.pipeline.work.pool import WorkerPool
from shrike_avqa.pipeline.work.task import Finish, Item, Job, Outcome, VideoTask
from shrike_avqa.pipeline.work.worker import work_on

# Workers save each video as it ends, so a batch only sets how evenly work is shared, and how
# often a GPU has to wait for the first clip of the next one.
LARGEST_BATCH = 128
BATCHES_A_WORKER = 4
LISTED = 40  # rejects

Publish = Callable[[Item, bytes], object]
Attempt = Callable[[int, Callable[[], None]], None]  # given a batch's number, and its work


class Workers(Protocol):
    """Where batches are worked on: a pool of processes, or a cluster."""

    def capacity(self) -> int:
        """How many batches it can take at once, which may change."""

    def work(self, batch: Sequence[Item], finish: Finish) -> None:
        """Call `finish` for each item. Threads call this at once, and wait their turn."""

    def close(self) -> None:
        """Stop all work, and free the devices."""


@dataclass(frozen=True)
class Executor:
    """Shares out batches. Prefect's `attempt` also records each one, and tries it again."""

    folder: Path  # that relative paths in the settings start from
    start: Callable[[Job], Workers] = WorkerPool
    attempt: Attempt = lambda number, work: work()

    def run(self, task: VideoTask, items: Sequence[Item], finish: Finish) -> None:
        """Call `finish`, from any thread, for each item."""
        workers = self.start(Job(task, WorkCache.default(), self.folder, len(items)))
        running: set[Future[None]] = set()
        # The workers close first, so that after an error no thread is left waiting on one.
        with ThreadPoolExecutor(len(items)) as threads, closing(workers):
            room = workers.capacity()
            shares = room * BATCHES_A_WORKER if room > 1 or task.run.cluster else 1
            size = min(LARGEST_BATCH, math.ceil(len(items) / shares))
            waiting = list(enumerate(range(0, len(items), size), 1))[::-1]
            while waiting or running:
                room = workers.capacity()
                while waiting and len(running) < room:
                    number, first = waiting.pop()
                    work = partial(workers.work, items[first : first + size], finish)
                    running.add(threads.submit(copy_context().run, self.attempt, number, work))
                ended, running = wait(running, timeout=1, return_when="FIRST_COMPLETED")
                for future in ended:
                    future.result()


class InProcess(Executor):
    """For one video at a time, since the task keeps its model loaded between calls."""

    def run(self, task: VideoTask, items: Sequence[Item], finish: Finish) -> None:
        for outcome in work_on(task, WorkCache.default(), items, claim=False):
            finish(outcome)


class Processed(NamedTuple):
    """How a task ended."""

    problems: dict[str, str]  # by id
    summary: str


def process(
    task: VideoTask, items: Sequence[Item], publish: Publish, display: Display, executor: Executor
) -> Processed:
    """Call `publish` with each item's result, in no set order; again, if it is mended.

    Items with one key are computed once. With nothing to compute, no worker starts and no model
    is loaded.
    """
    pending, problems = publish_cached(task, items, publish), {}
    if pending:
        problems = _compute(task, pending, publish, display, executor)
    summary = (
        f"{task.name}: {counted(len(items), task.unit)}, {len(items) - len(pending):,} from the "
        f"work cache, {len(pending) - len(problems):,} new, {len(problems):,} failed"
    )
    return Processed(dict(sorted(problems.items())), summary)


def publish_cached(task: VideoTask, items: Sequence[Item], publish: Publish) -> list[Item]:
    """Publish what the cache has, and return the items that still need work."""
    cache, missing = WorkCache.default(), []
    for item in items:
        result = cache.get(task.name, item.key)
        for key in item.former if result is None else ():
            if (old := cache.get(task.name, key)) is not None and task.inherits(item, old):
                cache.link(task.name, key, item.key, result := old)
                if task.needs == "server":  # Only the first server to take them is believed.
                    cache.remove(task.name, key)
                break
        if result is None or task.fault(result):
            missing.append(item)
        if result is not None:
            publish(item, result)
    return missing


def _compute(
    task: VideoTask, items: Sequence[Item], publish: Publish, display: Display, executor: Executor
) -> dict[str, str]:
    cache, problems, one_at_a_time = WorkCache.default(), {}, threading.Lock()
    by_key: dict[str, list[Item]] = {}
    for item in items:
        by_key.setdefault(item.key, []).append(item)
    total = len(by_key)

    def finish(outcome: Outcome) -> None:
        if outcome.claimed:
            return
        result = cache.get(task.name, outcome.key)
        if result is None and not outcome.problem:
            raise InputError(
                f"A worker's result is not in {cache.root}. Every machine must see that folder at "
                "that path (set SHRIKE_CACHE), and nothing may prune it in mid-run."
            )
        with one_at_a_time:
            for item in by_key.pop(outcome.key, ()):  # A retried batch may tell of it twice.
                if outcome.problem:
                    problems[item.id] = outcome.problem
                if result is not None:
                    publish(item, result)
            advance(total - len(by_key))

    with task.session(display.say), display.progress(task.name, total, f"{task.unit}s") as advance:
        while by_key:
            executor.run(task, [twins[0] for twins in by_key.values()], finish)
            for key in by_key:  # These were claimed. The next round takes or makes their results.
                with exclusively(cache.lock_file(key), "another run on these videos", display.say):
                    pass
    return problems


def report_rejects(
    reasons: Mapping[str, str],
    total: int,
    allowed: float,
    note: str,
    display: Display,
    kept: float = 0,
) -> None:
    """`note` says where to find them all, or what to do. `kept` videos' worth of them is usable."""
    if not reasons:
        return
    count, rows = f"{len(reasons):,} of {total:,}", list(reasons.items())[:LISTED]
    display.table(Table(f"Rejected: {count}", ("Name", "Reason"), rows, note, labels=2))
    if len(reasons) - kept > allowed * total:
        raise InputError(
            f"{count} failed, more than clip.max_rejected ({allowed:g}) allows. Mend or remove "
            "them, or raise that setting. The work on the others is kept."
        )
