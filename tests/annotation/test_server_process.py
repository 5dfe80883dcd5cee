import shlex
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
import pytest

from shrike_avqa.annotation.backends import server_guard
from shrike_avqa.annotation.backends.server_process import serving
from shrike_avqa.errors import InputError
from tests.annotation.stand_ins import MockServer, free_port, settings

# Like vLLM, it has a worker process of its own.
SERVER = """
import http.server, os, pathlib, subprocess, sys
worker = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(300)"])
pathlib.Path(sys.argv[2]).write_text(f"{os.getpid()} {worker.pid}")
address = ("127.0.0.1", int(sys.argv[1]))
http.server.HTTPServer(address, http.server.BaseHTTPRequestHandler).serve_forever()
"""
STAGE = """
import sys
from shrike_avqa.annotation.backends.server_process import serving
from shrike_avqa.annotation.settings import AnnotateSettings
with serving(AnnotateSettings.model_validate_json(sys.argv[1])):
    print("ready", flush=True)
    sys.stdin.read()
"""


def served(code, *arguments):
    port = free_port()
    command = shlex.join([sys.executable, "-c", code, str(port), *map(str, arguments)])
    return settings(backend="server", url=f"http://127.0.0.1:{port}/v1", server_command=command)


def living(pid_file):
    alive = []
    for pid in map(int, pid_file.read_text().split()):
        with suppress(psutil.NoSuchProcess):
            if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE:
                alive.append(pid)
    return alive


def test_the_server_and_its_worker_stop_when_the_stage_fails(tmp_path):
    pids = tmp_path / "pids"
    with pytest.raises(KeyError), serving(served(SERVER, pids)):
        assert len(living(pids)) == 2
        raise KeyError
    assert not living(pids)


@pytest.mark.system
@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_the_server_does_not_outlive_a_killed_stage(tmp_path, ending):
    pids = tmp_path / "pids"
    command = [sys.executable, "-c", STAGE, served(SERVER, pids).model_dump_json()]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as stage:
        assert stage.stdout.readline() == b"ready\n"
        stage.send_signal(ending)
        stage.wait()
    deadline = time.monotonic() + 60
    while living(pids) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not living(pids)


def test_a_server_that_dies_is_quoted_without_the_key(monkeypatch):
    monkeypatch.setenv("SHRIKE_API_KEY", "sk-very-secret")
    dying = served("import os; print('no GPU', os.environ['SHRIKE_API_KEY']); exit(3)")
    with pytest.raises(InputError, match=r"no GPU <SHRIKE_API_KEY>\s+.*status 3"), serving(dying):
        pytest.fail("the stage ran")


def test_a_missing_program_is_named():
    missing = served("").model_copy(update={"server_command": "no-such-server --port 1"})
    with pytest.raises(InputError, match="no-such-server: No such file"), serving(missing):
        pytest.fail("the stage ran")


def test_an_address_in_use_is_refused(monkeypatch):
    monkeypatch.setattr(server_guard, "GRACE_SECONDS", 0)
    with (
        MockServer() as other,
        pytest.raises(InputError, match="already answers"),
        serving(other.settings(server_command="true")),
    ):
        pytest.fail("the stage ran")


def test_other_back_ends_start_nothing():
    with serving(settings(backend="zero_shot", server_command="no-such-server")):
        pass
