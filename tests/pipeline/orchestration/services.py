"""Prefect's and Dask's own programs, on loopback, and ways to see what they did."""

import json
import os
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import httpx
import psutil

from tests.workspaces import wait_until

FINAL = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Service:
    """A program in the background, and every process that it has been seen to start."""

    def __init__(self, command, cwd: Path, log: Path, env=None):
        self.log = log
        with log.open("w") as file:
            self.process = psutil.Popen(
                list(map(str, command)),
                cwd=cwd,
                env=os.environ | (env or {}),
                stdin=subprocess.DEVNULL,
                stdout=file,
                stderr=file,
            )
        self._seen = {self.process}

    @property
    def said(self) -> str:
        return self.log.read_text()

    def wait_for(self, condition) -> None:
        def met():
            ended = self.process.poll() is not None
            found = condition()
            assert found or not ended, self.said
            return found

        wait_until(met)

    def wait_to_say(self, text: str) -> None:
        self.wait_for(lambda: text in self.said)

    def ended(self) -> int:
        wait_until(lambda: self.process.poll() is not None)
        return self.process.returncode

    def family(self) -> list[psutil.Process]:
        with suppress(psutil.NoSuchProcess):
            self._seen.update(self.process.children(recursive=True))
        return [process for process in self._seen if alive(process)]

    def running(self, *words: str) -> list[psutil.Process]:
        """Those of the family with all these words on their command line."""
        found = []
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                found += [process] if set(words) <= set(process.cmdline()) else []
        return found

    def hold_a_worker(self) -> psutil.Process:
        """Suspend the first worker process to appear, which keeps its stage in mid-run."""
        self.wait_for(lambda: self.running("shrike_avqa.pipeline.work.worker"))
        worker = self.running("shrike_avqa.pipeline.work.worker")[0]
        worker.suspend()
        return worker

    def kill(self) -> None:
        for process in self.family():
            with suppress(psutil.NoSuchProcess):
                process.kill()
        self.process.wait()


class Prefect:
    """A server's records, read through its API."""

    def __init__(self, service: Service, url: str):
        self.service, self.url = service, url
        self._http = httpx.Client(base_url=url, timeout=120, trust_env=False)

    def answers(self) -> bool:
        with suppress(httpx.TransportError):
            return self._http.get("/health").is_success
        return False

    def post(self, path: str, **body):
        def answered():
            self._reply = self._http.post(path, json=body)
            return self._reply.status_code != 503  # Its database is busy.

        wait_until(answered)
        return self._reply.raise_for_status().json()

    def trigger(self, **parameters) -> str:
        (deployment,) = self.post("/deployments/filter")
        path = f"/deployments/{deployment['id']}/create_flow_run"
        return self.post(path, parameters=parameters, state={"type": "SCHEDULED"})["id"]

    def runs(self, flow: str) -> list[dict]:
        return self.post("/flow_runs/filter", flows={"name": {"any_": [flow]}})

    def children(self, parent: str) -> dict[str, dict]:
        """The child runs, by their flow's name."""
        names = {flow["id"]: flow["name"] for flow in self.post("/flows/filter")}
        runs = self.post("/flow_runs/filter", flow_runs={"parent_flow_run_id": {"any_": [parent]}})
        return {names[run["flow_id"]]: run for run in runs}

    def state(self, run: str) -> dict:
        return self.post("/flow_runs/filter", flow_runs={"id": {"any_": [run]}})[0]["state"]

    def final_state(self, run: str) -> dict:
        wait_until(lambda: self.state(run)["type"] in FINAL)
        return self.state(run)

    def tasks(self, run: str) -> list[dict]:
        return self.post("/task_runs/filter", flow_runs={"id": {"any_": [run]}})

    def log(self, run: str) -> str:
        lines = self.post("/logs/filter", logs={"flow_run_id": {"any_": [run]}})
        return "\n".join(line["message"] for line in lines)

    def artifacts(self, run: str, kind: str) -> list:
        wanted = {"flow_run_id": {"any_": [run]}, "type": {"any_": [kind]}}
        found = [item["data"] for item in self.post("/artifacts/filter", artifacts=wanted)]
        return [json.loads(data) if isinstance(data, str) else data for data in found]
