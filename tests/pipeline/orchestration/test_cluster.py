"""Batches on a Dask scheduler with two workers."""

import json
import sys

import psutil
import pytest

from tests.pipeline.orchestration.services import alive, free_port
from tests.pipeline.orchestration.toy import COMMAND, notes
from tests.workspaces import copy_workspace, outputs, run, set_params, wait_until

pytestmark = pytest.mark.system

LOOPBACK = ("--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard")
ITEMS = ["wait1", "wait2", *"abcdef"]


class Cluster:
    def __init__(self, start, folder):
        self._start, card = start, folder / "scheduler.json"
        self.scheduler = start(
            "dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", card
        )
        self.scheduler.wait_for(lambda: card.exists() and card.read_text().endswith("}"))
        self.address = json.loads(card.read_text())["address"]
        self.setting = f"run.cluster={self.address}"

    def add_workers(self, count):
        command = ("dask", "worker", self.address, *LOOPBACK, "--nthreads", 2, "--no-nanny")
        workers = [self._start(*command) for _ in range(count)]
        for worker in workers:
            worker.wait_to_say("Registered to")
        return workers


@pytest.fixture
def cluster(start, tmp_path):
    return Cluster(start, tmp_path)


def models(folder):
    return [psutil.Process(int(pid)) for pid in notes(folder, "loads")]


def test_two_dask_workers_make_the_bytes_of_one_local_worker(prefect, cluster, start, fresh):
    stages, folders = ("clip", "annotate", "extract"), ("clips", "annotations", "features")
    local = copy_workspace(fresh, fresh.with_name("local"))
    set_params(local, {"run.workers": 1})
    alone = {"PREFECT_API_URL": "", "SHRIKE_CACHE": str(local.with_name("local cache"))}
    for stage in stages:
        run("shrike", "run", stage, cwd=local, env=alone)

    set_params(fresh, {"run.workers": 2, "run.cluster": cluster.address})
    workers = cluster.add_workers(2)
    for stage in stages[:2]:
        assert "2 seats on 2 Dask workers" in run("shrike", "run", stage, cwd=fresh).said
        assert not any(worker.running("shrike_avqa.pipeline.work.worker") for worker in workers)
    (flow,) = prefect.runs("shrike-clip")
    wait_until(lambda: [t["state_type"] for t in prefect.tasks(flow["id"])] == ["COMPLETED"] * 8)

    extract = start("shrike", "run", "extract", cwd=fresh)
    workers[0].hold_a_worker()
    workers[0].kill()
    assert extract.ended() == 0, extract.said
    assert "is gone" in extract.said
    assert outputs(fresh, *folders) == outputs(local, *folders)


def test_a_killed_dask_worker_loses_only_its_work_in_flight(cluster, start, tmp_path):
    """With no Prefect server, and with workers that join after the stage has begun."""
    stage = start(*COMMAND, cluster.setting, "a", "b", "wait1", "wait2", "c", "d")
    stage.wait_to_say("Waiting for a Dask worker")
    workers = cluster.add_workers(2)
    stage.wait_for(lambda: {"wait1", "wait2"} <= set(notes(tmp_path, "begun")))
    victim = next(
        worker for worker in workers if worker.running("shrike_avqa.pipeline.work.worker")
    )
    lost = victim.running("shrike_avqa.pipeline.work.worker")
    victim.process.kill()
    wait_until(lambda: not any(map(alive, lost)))
    (tmp_path / "go").touch()
    assert stage.ended() == 0, stage.said
    assert sorted(notes(tmp_path, "computed")) == ["a", "b", "c", "d", "wait1", "wait2"]
    assert len(notes(tmp_path, "loads")) <= 2 + len(lost)


def test_seats_are_freed_however_the_stage_ends(prefect, cluster, start, tmp_path):
    workers = cluster.add_workers(2)

    def held_stage():
        for name in ("loads", "begun"):
            (tmp_path / name).unlink(missing_ok=True)
        stage = start(*COMMAND, cluster.setting, *ITEMS)
        stage.wait_for(lambda: len(notes(tmp_path, "begun")) == 2)
        assert [len(worker.running("shrike_avqa.pipeline.work.worker")) for worker in workers] == [
            1,
            1,
        ]
        return stage, models(tmp_path)

    stage, loaded = held_stage()
    stage.process.kill()
    wait_until(lambda: not any(map(alive, loaded)))

    stage, loaded = held_stage()
    prefect.service.kill()
    (tmp_path / "go").touch()
    assert stage.ended() == 0, stage.said
    assert sorted(notes(tmp_path, "computed")) == sorted(ITEMS)
    assert len(notes(tmp_path, "loads")) == 2
    assert not any(map(alive, loaded))


def test_a_lost_scheduler_is_a_clear_error(cluster, start, tmp_path):
    cluster.add_workers(1)
    stage = start(*COMMAND, cluster.setting, *ITEMS)
    stage.wait_for(lambda: len(notes(tmp_path, "begun")) == 2)
    loaded = models(tmp_path)
    cluster.scheduler.kill()
    assert stage.ended() == 1
    assert f"Error: The Dask scheduler at {cluster.address} is gone" in stage.said
    assert "Traceback" not in stage.said
    wait_until(lambda: not any(map(alive, loaded)))


def test_a_folder_that_is_not_shared_is_a_clear_error(cluster, start, tmp_path):
    if sys.platform != "linux":
        pytest.skip("needs a path that means a different folder to each process")
    cluster.add_workers(1)
    (tmp_path / "elsewhere").mkdir()
    cache = {"SHRIKE_CACHE": "/proc/self/cwd/cache"}
    done = run(*COMMAND, cluster.setting, "a", cwd=tmp_path / "elsewhere", ok=False, env=cache)
    assert "cannot see this machine's /proc/self/cwd/cache" in done.said


def test_an_unreachable_scheduler_stops_only_steps_that_need_it(start, tmp_path):
    setting = f"run.cluster=tcp://127.0.0.1:{free_port()}"
    assert "No Dask scheduler answers" in run(*COMMAND, setting, "a", cwd=tmp_path, ok=False).said
    run(*COMMAND, setting, "a", cwd=tmp_path, env={"TOY_NEEDS": "server"})
    assert notes(tmp_path, "published") == ["a"]


def test_a_missing_extra_is_named(start, tmp_path):
    *python, program = COMMAND
    without = f"import sys; sys.modules['distributed'] = None; {program}"
    setting = f"run.cluster=tcp://127.0.0.1:{free_port()}"
    done = run(*python, without, setting, "a", cwd=tmp_path, ok=False)
    assert "shrike-avqa[dask]" in done.said
