"""A worker's loop, and the program around it: a task on the first line, then a batch a line."""

import json
import os
import pkgutil
import signal
import sys
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from queue import SimpleQueue

from shrike_avqa.errors import InputError, cause_of
from shrike_avqa.pipeline.work.cache import WorkCache
from shrike_avqa.pipeline.work.task import Item, Outcome, VideoTask
from shrike_avqa.startup import keep_freed_memory


def work_on(
    task: VideoTask, cache: WorkCache, batch: Sequence[Item], claim: bool
) -> Iterator[Outcome]:
    """Each item's outcome, in order. With `claim`, what another run has claimed is left to it."""
    with ExitStack() as claims:
        ours = {i.key for i in batch if not claim or claims.enter_context(cache.claim(i.key))}
        # Another run, or an earlier try at this batch, may have done some of them meanwhile.
        wanted = {k for k in ours if (old := cache.get(task.name, k)) is None or task.fault(old)}
        results = task.compute([item for item in batch if item.key in wanted])
        for item in batch:
            result = next(results) if item.key in wanted else None
            if isinstance(result, bytes):
                if not task.is_unchanged(item):
                    raise InputError(
                        f"The video {item.id}, or the weights that {task.name} uses, changed while "
                        "it ran. Run it again. The finished work is kept."
                    )
                cache.put(task.name, item.key, result)
                result = task.fault(result)
            yield Outcome(item.key, result, claimed=item.key not in ours)


def _listen(lines: SimpleQueue[str]) -> None:
    for line in sys.stdin:
        lines.put(line)
    os._exit(0)  # The stage is gone, however it ended, and must leave nothing running.


def main() -> None:
    """Answer each item with a line, or end with one that holds an error."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The stage hears Ctrl-C, and stops its workers.
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What libraries print must not be taken for a reply.
    lines: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_listen, args=(lines,), daemon=True).start()
    try:
        kind, fields, size = json.loads(lines.get())
        task: VideoTask = pkgutil.resolve_name(kind).model_validate_json(fields)
        if task.needs == "device":
            keep_freed_memory()
        while True:
            batch = [Item(*item) for item in json.loads(lines.get())]
            # One video, as for `shrike ask`, is not worth a wait behind a long batch.
            for outcome in work_on(task, WorkCache.default(), batch, claim=size > 1):
                print(json.dumps(outcome), file=channel)
    except Exception as error:
        cause = cause_of(error)
        message = {"expected": cause is not None, "error": cause or traceback.format_exc()}
        print(json.dumps(message), file=channel)
        os._exit(1)


if __name__ == "__main__":
    main()
