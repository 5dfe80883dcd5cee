import os
import sys
from pathlib import Path

import pytest

from tests.workspaces import build_tiny_clip, copy_workspace, make_workspace, run


@pytest.fixture(scope="session", autouse=True)
def environment(tmp_path_factory):
    """No test touches the user's work cache, Prefect server or GPU."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SHRIKE_CACHE", str(tmp_path_factory.mktemp("work_cache")))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        patch.setenv("CUDA_VISIBLE_DEVICES", "")
        patch.setenv("COLUMNS", "200")
        patch.setenv("OMP_WAIT_POLICY", "passive")  # Tests run side by side.
        patch.delenv("PREFECT_API_URL", raising=False)
        yield


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SHRIKE_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    return build_tiny_clip(tmp_path_factory.mktemp("tiny_clip"))


@pytest.fixture(scope="session")
def finished(tmp_path_factory, tiny_clip, environment):
    """A workspace after `dvc repro`. Tests only read it."""
    root = make_workspace(tmp_path_factory.mktemp("finished") / "workspace", tiny_clip)
    run("dvc", "repro", cwd=root, env={"SHRIKE_CACHE": str(root.parent / "cache")})
    return root


@pytest.fixture
def workspace(finished, tmp_path, monkeypatch):
    """A copy of `finished` to change, with a copy of its work cache."""
    cache = copy_workspace(finished.parent / "cache", tmp_path / "cache")
    monkeypatch.setenv("SHRIKE_CACHE", str(cache))
    return copy_workspace(finished, tmp_path / "workspace")
