"""Take videos through a step: from the cache where it has them, and through workers where not."""

import math
import threading
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from pathlib import Path

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.locks import exclusively
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.terminal import counted
from shrike_avqa.pipeline.work.cache import WorkCache, make_key
from shrike_avqa.pipeline.work.pool import worker_count
from shrike_avqa.pipeline.work.step import Item, Job, Outcome, Step

# Workers save each video as it ends, so a batch only sets how evenly work is shared, and how
# often a GPU has to wait for the first clip of the next one.
LARGEST_BATCH = 128
BATCHES_A_WORKER = 4


def process(
    step: Step,
    items: Sequence[Item],
    publish: Callable[[Item, bytes], object],
    monitor: Monitor,
    folder: Path,
) -> dict[str, str]:
    """Call `publish` with each item's result, in no set order, and return the problems by id.

    An item with a problem is published only if it has a partial result. Items with one key are
    computed once. With nothing to compute, no worker starts and no model is loaded.
    """
    cache = WorkCache.default()

    def publish_cached(waiting: Sequence[Item]) -> list[Item]:
        missing = []
        for item in waiting:
            if (result := cache.get(step.name, item.key)) is None:
                missing.append(item)
            else:
                publish(item, result)
        return missing

    pending = publish_cached(items)
    problems: dict[str, str] = {}
    if pending:
        # Another workspace may be at the same work. Its results are then there for the taking.
        lock = cache.file("locks", f"{step.name}-{make_key(step.identity())[:16]}")
        waiting = exclusively(lock, f"another run of {step.name} with these settings", monitor.say)
        # One video, as for `shrike ask`, is not worth a wait that may take hours.
        with waiting if len(pending) > 1 else nullcontext():
            pending = publish_cached(pending)
            if pending:
                problems = _compute(Job(step, cache, folder, 0), pending, publish, monitor)
    monitor.tally(
        f"{step.name}: {counted(len(items), step.unit)}, {len(items) - len(pending):,} from the "
        f"work cache, {len(pending) - len(problems):,} new, {len(problems):,} failed"
    )
    return dict(sorted(problems.items()))


def _compute(
    job: Job, pending: Sequence[Item], publish: Callable[[Item, bytes], object], monitor: Monitor
) -> dict[str, str]:
    by_key: dict[str, list[Item]] = {}
    for item in pending:
        by_key.setdefault(item.key, []).append(item)
    distinct = [twins[0] for twins in by_key.values()]
    workers = worker_count(job.step)
    shares = workers * BATCHES_A_WORKER if workers > 1 or job.step.run.cluster else 1
    size = min(LARGEST_BATCH, math.ceil(len(distinct) / shares))
    batches = [distinct[start : start + size] for start in range(0, len(distinct), size)]

    problems: dict[str, str] = {}
    one_at_a_time = threading.Lock()
    with (
        job.step.session(),
        monitor.progress(job.step.name, len(distinct), f"{job.step.unit}s") as advance,
    ):

        def finish(outcome: Outcome) -> None:
            if outcome.problem:
                result = outcome.partial.encode() if outcome.partial else None
            elif (result := job.cache.get(job.step.name, outcome.key)) is None:
                raise InputError(
                    f"A worker's result is not in {job.cache.root}. Every machine must see that "
                    "folder at that path (set SHRIKE_CACHE), and nothing may prune it in mid-run."
                )
            with one_at_a_time:
                for item in by_key.pop(outcome.key, ()):  # A retried batch may tell of it twice.
                    if outcome.problem:
                        problems[item.id] = outcome.problem
                    if result is not None:
                        publish(item, result)
                advance(len(distinct) - len(by_key))

        monitor.share_out(job._replace(batches=len(batches)), batches, finish)
    return problems
