import os
from pathlib import Path

import pytest

from tests.pipeline.orchestration.services import Prefect, Service, free_port
from tests.workspaces import make_workspace


@pytest.fixture
def start(tmp_path, monkeypatch, empty_cache):
    """Starts a program in the background, for a user with no git identity, until the test ends."""
    for name in [name for name in os.environ if name.startswith(("PREFECT_", "GIT_", "DASK_"))]:
        monkeypatch.delenv(name)
    (tmp_path / "home").mkdir()
    variables = {
        "HOME": tmp_path / "home",
        "XDG_CONFIG_HOME": tmp_path / "home",
        "PYTHONPATH": Path(__file__).parents[3],  # for the toy step
        "DO_NOT_TRACK": 1,
        "NO_PROXY": "127.0.0.1",
        "PREFECT_HOME": tmp_path / "prefect",
        "PREFECT_API_URL": f"http://127.0.0.1:{free_port()}/api",
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_UI_ENABLED": "false",
        "PREFECT_RUNNER_POLL_FREQUENCY": 1,
        "PREFECT_WORKER_QUERY_SECONDS": 1,
        "DASK_TEMPORARY_DIRECTORY": tmp_path,
    }
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    services = []

    def start(*command, cwd=tmp_path, env=None):
        services.append(Service(command, cwd, tmp_path / f"service-{len(services)}.log", env))
        return services[-1]

    yield start
    for service in reversed(services):
        service.kill()
        print(service.said)  # pytest shows it if the test failed.


@pytest.fixture
def prefect(start, monkeypatch):
    """A server of this test's own. Without it, PREFECT_API_URL names one that is down."""
    port = free_port()
    url = f"http://127.0.0.1:{port}/api"
    monkeypatch.setenv("PREFECT_API_URL", url)
    service = start("prefect", "server", "start", "--host", "127.0.0.1", "--port", port)
    server = Prefect(service, url)
    service.wait_for(server.answers)
    return server


@pytest.fixture
def fresh(tmp_path, tiny_clip):
    """A workspace in which no stage has run, at a path that a shell would take apart."""
    return make_workspace(tmp_path / "my $work; space", tiny_clip)
