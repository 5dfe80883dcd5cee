"""Worker processes, each with its own GPU or share of the cores, and what to do when one dies.

They are child processes that speak JSON over pipes, which a `multiprocessing` pool cannot stand in
for: one can be killed alone, has its own environment, and may be started inside a Dask worker.
"""

import json
import math
import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import NamedTuple

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.work.task import Finish, Item, Job, Outcome, VideoTask
from shrike_avqa.startup import QUIET


def usable_cores() -> int:
    """The cores that this process may use, which a batch system or a container may have limited."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    with suppress(OSError, ValueError):  # There is no such file, or it says `max`.
        quota, period = map(int, Path("/sys/fs/cgroup/cpu.max").read_text().split())
        cores = min(cores, math.ceil(quota / period))
    return cores


class Seat(NamedTuple):
    """The place of one worker process."""

    gpu: str | None  # as CUDA_VISIBLE_DEVICES names it
    number: int  # among the seats with that GPU
    cores: int

    def environment(self) -> dict[str, str]:
        """What confines a worker to its GPU and its share of the cores."""
        confined = {} if self.gpu is None else {"CUDA_VISIBLE_DEVICES": self.gpu}
        allowed = os.environ.get("OMP_NUM_THREADS", "")
        threads = min(self.cores, int(allowed)) if allowed.isdecimal() else self.cores
        # Otherwise a frame's last bits in fp32 depend on which thread gets its rows of a product.
        exact = {"MKL_CBWR": "AUTO,STRICT"}
        return QUIET | exact | confined | {"OMP_NUM_THREADS": str(max(1, threads))}


def seats_for(job: Job) -> list[Seat]:
    """This machine, shared out evenly: a seat for each core or GPU, unless run.workers says."""
    task, gpus = job.task, _gpus(job.task) or [None]
    count = usable_cores() if task.needs == "core" else len(gpus)
    if task.run.workers != "auto" and task.needs != "server":  # One sends many requests at once.
        count = task.run.workers
    count = min(count, job.size)
    return [
        Seat(gpus[n % len(gpus)], n // len(gpus), usable_cores() // count) for n in range(count)
    ]


def _gpus(task: VideoTask) -> Sequence[str | None]:
    if task.needs != "device" or task.run.device not in ("auto", "cuda"):
        return []
    import torch

    if not torch.cuda.is_available():  # Under too old a driver, GPUs are counted but unusable.
        return []
    count, visible = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
    return visible.split(",")[:count] if visible else [str(index) for index in range(count)]


class _Worker:
    """One process, started when it is first given work. It loads its model once."""

    def __init__(self, job: Job, seat: Seat) -> None:
        self._job = job
        self._environment = seat.environment() | {"SHRIKE_CACHE": str(job.cache.root)}
        self._process: subprocess.Popen[bytes] | None = None

    def send(self, items: Sequence[Item]) -> None:
        lines: list[object] = [items]
        if self._process is None:
            task = self._job.task
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "shrike_avqa.pipeline.work.worker"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                cwd=self._job.folder,
                env=os.environ | self._environment,
            )
            self._lines: SimpleQueue[bytes] = SimpleQueue()
            threading.Thread(target=_pump, args=(self._process, self._lines), daemon=True).start()
            kind = f"{type(task).__module__}:{type(task).__name__}"
            lines.insert(0, [kind, task.model_dump_json(), self._job.size])
        assert self._process.stdin
        with suppress(BrokenPipeError):  # `receive` finds that it has died.
            self._process.stdin.write("".join(json.dumps(line) + "\n" for line in lines).encode())
            self._process.stdin.flush()

    def receive(self, timeout: float | None) -> Outcome | None:
        """The next item's outcome, or None if the process has died. Raises `Empty` if it hangs."""
        line = self._lines.get(timeout=timeout)
        if not line.endswith(b"\n"):
            return None
        message = json.loads(line)
        if isinstance(message, dict):
            raise (InputError if message["expected"] else RuntimeError)(message["error"])
        return Outcome(*message)

    def stop(self) -> int | None:
        """Kill the process, and return its exit status."""
        process, self._process = self._process, None
        if process is None:
            return None
        process.kill()
        with suppress(BrokenPipeError):
            assert process.stdin
            process.stdin.close()
        return process.wait()


def _pump(process: subprocess.Popen[bytes], lines: SimpleQueue[bytes]) -> None:
    assert process.stdout
    with process.stdout:
        for line in process.stdout:
            lines.put(line)
    lines.put(b"")


class WorkerPool:
    """Threads may call `work` at once, and wait their turn for a worker."""

    def __init__(self, job: Job, seats: Sequence[Seat] = ()) -> None:
        """A worker in each of `seats`; by default, in all that this machine has."""
        seats = seats or seats_for(job)
        self._task, self._closed = job.task, False
        self._starting = threading.Lock()
        self._workers = [_Worker(job, seat) for seat in seats]
        self._idle: SimpleQueue[_Worker] = SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)

    def capacity(self) -> int:
        return len(self._workers)

    def close(self) -> None:
        """Stop every worker, which frees their GPUs. Calls of `work` then raise."""
        with self._starting:
            self._closed = True
            for worker in self._workers:
                worker.stop()

    def work(self, batch: Sequence[Item], finish: Finish) -> None:
        """Take a batch through one worker, calling `finish` as each item ends."""
        worker = self._idle.get()
        try:
            self._drive(worker, deque(batch), finish)
        except BaseException:
            worker.stop()  # Its next lines would be taken for another batch's.
            raise
        finally:
            self._idle.put(worker)

    def _drive(self, worker: _Worker, left: deque[Item], finish: Finish) -> None:
        task = self._task
        timeout = task.run.decode_timeout if task.opens_sources else None
        died_at = None
        while left:
            with self._starting:
                if self._closed:
                    raise InputError(f"{task.name} was stopped. Finished videos are kept.")
                worker.send(list(left))
            try:
                while left and (outcome := worker.receive(timeout)):
                    finish(outcome)
                    left.popleft()
            except Empty:
                worker.stop()
                problem = f"the decoder was stuck for {timeout:g} s (run.decode_timeout)"
                finish(Outcome(left.popleft().key, problem))
                continue
            if not left:
                return
            # One death may be bad luck, such as a shortage of memory. Two at one video are not.
            status = worker.stop()
            if died_at != left[0].key or self._closed:
                died_at = left[0].key
            elif task.opens_sources:
                finish(Outcome(left.popleft().key, f"the decoder crashed (status {status})"))
            else:
                raise InputError(
                    f"The {task.name} worker died twice at {left[0].id} (status {status}). If "
                    "memory ran out, lower run.workers or the batch sizes. Finished work is kept."
                )
