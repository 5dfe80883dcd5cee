"""Several Dask workers on one machine share it, as that machine's local workers would."""

import asyncio
from types import SimpleNamespace

import pytest
import torch

from shrike_avqa.pipeline.orchestration.seating import cores_for, deal_seats
from shrike_avqa.pipeline.orchestration.seats import make_offer
from shrike_avqa.pipeline.work.pool import usable_cores, worker_environment
from tests.pipeline.orchestration.toy import ToyStep
from tests.workspaces import default_settings


@pytest.fixture
def offer(monkeypatch):
    """What a Dask worker on this machine would offer, if it saw those GPUs."""

    def offer(gpus="", threads=8, needs="device", workers="auto"):
        monkeypatch.setenv("TOY_NEEDS", needs)
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", gpus)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(gpus.replace(",", "")))
        monkeypatch.setattr(torch.cuda, "is_available", lambda: bool(gpus))
        step = ToyStep(run=default_settings(run__workers=workers).run)
        dask_worker = SimpleNamespace(state=SimpleNamespace(nthreads=threads))
        return asyncio.run(make_offer(step, [], dask_worker))

    return offer


def gpus_dealt(offers, taken=None):
    return sorted((address, seat.gpu) for seat, address in deal_seats(offers, taken or {}).items())


@pytest.mark.parametrize("visible", [("0,1", "0,1"), ("0,1", "1,0"), ("0", "1")])
def test_each_gpu_goes_to_one_dask_worker_with_half_of_the_cores(offer, visible):
    offers = {"a": offer(visible[0])._replace(cores=8), "b": offer(visible[1])._replace(cores=8)}
    assert gpus_dealt(offers) == [("a", "0"), ("b", "1")]
    assert [cores_for(*dealt, offers) for dealt in deal_seats(offers, {}).items()] == [4, 4]


def test_a_gpu_is_shared_only_when_run_workers_says_so(offer):
    assert gpus_dealt({"a": offer("0"), "b": offer("0")}) == [("a", "0")]
    told = offer("0", workers=2)
    assert gpus_dealt({"a": told, "b": told}) == [("a", "0"), ("b", "0")]


def test_each_core_is_dealt_once(offer):
    each = offer(needs="core", threads=usable_cores())
    assert len(deal_seats({"a": each, "b": each, "c": each}, {})) == usable_cores()


def test_a_dask_worker_fills_no_more_seats_than_it_has_threads(offer):
    offers = {"a": offer("0,1,2", threads=1)}
    taken = deal_seats(offers, {})
    assert len(taken) == 1
    assert gpus_dealt(offers | {"b": offer("0,1,2")}, taken) == [("b", "1"), ("b", "2")]


def test_a_seats_process_gets_its_gpu_and_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "8")
    environment = worker_environment(gpu="3", cores=5)
    assert (environment["CUDA_VISIBLE_DEVICES"], environment["OMP_NUM_THREADS"]) == ("3", "5")
