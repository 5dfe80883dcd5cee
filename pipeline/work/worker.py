"""The program that a worker process runs: a step on the first line, then a batch a line."""

import json
import os
import pkgutil
import signal
import sys
import threading
import traceback
from collections.abc import Callable
from pathlib import Path
from queue import SimpleQueue

from shrike_avqa.errors import cause_of
from shrike_avqa.pipeline.work.cache import WorkCache
from shrike_avqa.pipeline.work.step import Item, Outcome, Problem, Step


def _listen(lines: SimpleQueue[str]) -> None:
    for line in sys.stdin:
        lines.put(line)
    os._exit(0)  # The stage is gone, however it ended, and must leave nothing running.


def _serve(lines: SimpleQueue[str], reply: Callable[[object], None]) -> None:
    kind, fields, root = json.loads(lines.get())
    step: Step = pkgutil.resolve_name(kind).model_validate_json(fields)
    cache = WorkCache(Path(root))
    while True:
        items = [Item(*item) for item in json.loads(lines.get())]
        # A batch that is tried again, after its machine was lost, may be partly done.
        done = [cache.get(step.name, item.key) is not None for item in items]
        results = step.compute([item for item, had in zip(items, done, strict=True) if not had])
        for item, had in zip(items, done, strict=True):
            result = None if had else next(results)
            if isinstance(result, bytes):
                cache.put(step.name, item.key, result)
            reply(Outcome(item.key, *result) if isinstance(result, Problem) else Outcome(item.key))


def main() -> None:
    """Answer each item with a line, or end with one that holds an error."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The stage hears Ctrl-C, and stops its workers.
    channel = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)  # What libraries print must not be taken for a reply.
    lines: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_listen, args=(lines,), daemon=True).start()
    try:
        _serve(lines, lambda message: print(json.dumps(message), file=channel))
    except Exception as error:
        cause = cause_of(error)
        message = {"expected": cause is not None, "error": cause or traceback.format_exc()}
        print(json.dumps(message), file=channel)
        os._exit(1)


if __name__ == "__main__":
    main()
