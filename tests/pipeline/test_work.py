"""The per-video mechanism, under faults. The task here obeys what its input files say."""

import errno
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.work.cache import WorkCache, make_key
from shrike_avqa.pipeline.work.display import Terminal
from shrike_avqa.pipeline.work.executor import Executor, process
from shrike_avqa.pipeline.work.task import VideoTask
from shrike_avqa.pipeline.workspace.settings import TEMPLATE
from tests.workspaces import default_settings, wait_until


class Obedient(VideoTask):
    name = "clip"
    opens_sources = True

    version: int = 1

    def identity(self):
        return self.version

    def compute(self, items):
        for item in items:
            path = Path(item.path)
            order = path.read_text().split()[0]
            with (path.parent / "log").open("a") as log:
                print(item.id, os.getpid(), file=log)
            print("Libraries print things.")
            if order == "die_once":
                path.write_text("fine")
            if order in ("die", "die_once"):
                os.kill(os.getpid(), signal.SIGKILL)
            if order == "wait":
                wait_until((path.parent / "go").exists)
            if order == "hang":
                time.sleep(3600)
            if order == "full":
                raise OSError(errno.ENOSPC, "No space left on device")
            if order == "bug":
                raise KeyError("a fault of the program")
            yield {"refuse": "refused", "half": b"half"}.get(order, item.key.encode())

    def is_unchanged(self, item):
        return True

    def fault(self, result):
        return "unfinished" if result == b"half" else None


class ObedientModel(Obedient):
    opens_sources = False

    @property
    def needs(self):
        return "core"


@pytest.fixture
def work(tmp_path, empty_cache, monkeypatch):
    """Runs the task on files with these orders; gives what was published, failed and computed."""
    monkeypatch.setenv("PYTHONPATH", str(TEMPLATE))

    def go(orders, kind=Obedient, workers=1, first=0, **fields):
        sources = []
        for number, order in enumerate(orders, first):
            if not (path := tmp_path / str(number)).exists():
                path.write_text(order)
            sources.append((str(number), path, f"content {number}"))
        timeout = 8 if "hang" in orders else 600
        task = kind(
            run=default_settings(run__workers=workers, run__decode_timeout=timeout).run, **fields
        )
        log, published = tmp_path / "log", {}
        before = len(log.read_text()) if log.exists() else 0
        problems, _ = process(
            task,
            task.items(sources),
            lambda i, r: published.update({i.id: r}),
            Terminal(),
            Executor(tmp_path),
        )
        return published, problems, [line.split() for line in log.read_text()[before:].splitlines()]

    return go


def ids(computed):
    return sorted(id for id, _ in computed)


def test_only_new_or_changed_work_is_done(work):
    first, _, computed = work(["fine"] * 9, workers=2)
    assert len({pid for _, pid in computed}) <= 2  # A worker outlives its batch.
    assert work(["fine"] * 9, workers=3) == (first, {}, [])
    assert ids(work(["fine"] * 10)[2]) == ["9"]
    assert len(work(["fine"] * 10, version=2)[2]) == 10


def test_a_crash_a_hang_and_a_refusal_cost_only_their_own_video(work):
    published, problems, computed = work(["fine", "die", "fine", "hang", "refuse", "die_once"])
    assert set(published) == {"0", "2", "5"}
    assert [problem.split()[-3:] for problem in problems.values()] == [
        ["crashed", "(status", "-9)"], ["8", "s", "(run.decode_timeout)"], ["refused"]
    ]  # fmt: skip
    assert ids(computed) == ["0", "1", "1", "2", "3", "4", "5", "5"]


def test_an_unfinished_result_is_used_and_worked_on_again(work):
    published, problems, _ = work(["half", "refuse", "fine"])
    assert (published["0"], problems) == (b"half", {"0": "unfinished", "1": "refused"})
    assert ids(work(["half", "refuse", "fine"])[2]) == ["0", "1"]


@pytest.mark.parametrize(
    ("order", "error", "message"),
    [
        ("die", InputError, "died twice at 1"),
        ("full", InputError, "disk is full"),
        ("bug", RuntimeError, "(?s)Traceback.*a fault of the program"),
    ],
)
def test_a_fatal_fault_stops_the_run_and_keeps_finished_work(work, tmp_path, order, error, message):
    with pytest.raises(error, match=message):
        work(["fine", order, "fine"], ObedientModel)
    (tmp_path / "1").write_text("fine")
    published, _, computed = work(["fine"] * 3, ObedientModel)
    assert (len(published), ids(computed)) == (3, ["1", "2"])


@pytest.mark.parametrize("damage", [lambda b: b[:-1], lambda b: b[:-1] + b"?", lambda b: b""])
def test_a_damaged_entry_is_made_again(work, empty_cache, damage):
    expected = work(["fine"] * 3)[0]
    entry = next((empty_cache / "clip").glob("*/*"))
    entry.write_bytes(damage(entry.read_bytes()))
    published, _, computed = work(["fine"] * 3)
    assert (published, len(computed)) == (expected, 1)


def test_two_runs_at_once_do_the_work_once(work, tmp_path):
    for number in range(6):
        (tmp_path / str(number)).write_text("fine")
    with ThreadPoolExecutor() as threads:
        first, second = threads.map(work, [["fine"] * 6] * 2)
    assert first[0] == second[0]
    assert len((tmp_path / "log").read_text().splitlines()) == 6


def test_a_run_waits_only_for_the_videos_that_another_has_claimed(work, tmp_path):
    with ThreadPoolExecutor() as threads:
        held = threads.submit(work, ["wait", "fine"])
        wait_until((tmp_path / "log").exists)
        assert set(work(["fine"] * 2, first=2)[0]) == {"2", "3"}
        overlapping = threads.submit(work, ["fine"] * 4, first=1)
        wait_until(lambda: "\n4 " in (tmp_path / "log").read_text())
        assert not held.done() and not overlapping.done()
        (tmp_path / "go").touch()
        assert set(overlapping.result()[0]) == {"1", "2", "3", "4"}
    assert len((tmp_path / "log").read_text().splitlines()) == 5


def test_prune_removes_what_a_killed_save_left(tmp_path):
    (tmp_path / "checkpoints").mkdir()
    for name in (".tmpA1b2C3", f"{make_key(1)}.partial", ".mine"):
        (tmp_path / "checkpoints" / name).touch()
        os.utime(tmp_path / "checkpoints" / name, (time.time() - 7200,) * 2)
    WorkCache(tmp_path).prune(30, replies=False)
    assert [path.name for path in (tmp_path / "checkpoints").iterdir()] == [".mine"]


def test_a_digest_follows_an_edit_that_keeps_the_size_and_the_time(tmp_path, monkeypatch):
    monkeypatch.setattr("shrike_avqa.pipeline.work.cache.CLOCK_TICK", -1)  # so that it is kept
    cache, path = WorkCache(tmp_path / "cache"), tmp_path / "video"
    path.write_text("one")
    before, facts = cache.digest(path), path.stat()
    while path.stat().st_ctime_ns == facts.st_ctime_ns:
        path.write_text("two")
        os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    assert cache.digest(path) != before


def test_prune_spares_replies_recent_entries_and_other_files(tmp_path):
    cache, old, new = WorkCache(tmp_path), make_key("old"), make_key("new")
    for shelf in ("clip", "annotate"):
        for key in (old, new):
            cache.put(shelf, key, b"result")
        os.utime(next((tmp_path / shelf).rglob(old)), (0, 0))
    (tmp_path / "clip" / "mine.mp4").touch()
    cache.put("checkpoints", new, b"weights")

    def held():
        return [len(list(cache.entries(shelf))) for shelf in ("clip", "annotate")]

    assert (cache.prune(30, replies=False)[0], held()) == (1, [1, 2])
    assert (cache.prune(0, replies=False)[0], held()) == (1, [0, 2])
    assert (cache.prune(0, replies=True)[0], held()) == (2, [0, 0])
    assert (tmp_path / "clip" / "mine.mp4").exists()
