"""What is turned away, or blanked out, before it reaches dvc or Prefect's server."""

import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest
from markdown_it import MarkdownIt

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.orchestration.deployment import make_schedule, run_in_workspace
from shrike_avqa.pipeline.orchestration.dvc_process import claimed_log
from shrike_avqa.pipeline.orchestration.recording import literal, redacted
from shrike_avqa.pipeline.workspace.create import create_workspace
from tests.workspaces import run


@pytest.fixture
def root(tmp_path):
    return create_workspace(tmp_path / "workspace", {}).root


@pytest.mark.parametrize(
    ("target", "overrides", "message"),
    [
        ("--force", {}, "There is no stage '--force'"),
        ("clip; touch made", {"clip.steps": 5}, "There is no stage"),
        (None, {"train_answer.epoch": 5}, "Did you mean train_answer.epochs"),
        (None, {"clip.steps": 5, "clip.segments": 0}, "clip.segments"),
        (None, {"annotate.server_command": "touch made"}, "set it in params.yaml"),
        (None, {"train_answer.network": "os:system"}, "set it in params.yaml"),
        (None, {"train_answer": {"network": "os:system"}}, "is a section"),
    ],
)
def test_bad_parameters_change_nothing(root, target, overrides, message):
    before = (root / "params.yaml").read_bytes()
    with pytest.raises(InputError, match=message):
        run_in_workspace(root, target, overrides, print)
    assert (root / "params.yaml").read_bytes() == before
    assert not (root / "dvc.lock").exists()


def test_a_mistyped_folder_does_not_run_the_workspace_above_it(root):
    with pytest.raises(InputError, match="absolute path of a folder"):
        run_in_workspace(root / "absent", None, {}, print)


def test_a_second_run_waits_and_leaves_the_first_ones_log(tmp_path):
    path, waiting = tmp_path / "log", Event()

    def second():
        with claimed_log(path, lambda _: waiting.set()):
            return path.read_bytes()

    with ThreadPoolExecutor(1) as threads:
        with claimed_log(path, print) as log:
            log.write(b"first")
            log.flush()
            later = threads.submit(second)
            assert waiting.wait(240)
            assert path.read_bytes() == b"first"
        assert later.result() == b""


@pytest.mark.parametrize(
    ("cron", "interval", "timezone"),
    [("daily", None, "UTC"), ("0 2 * * *", 60, "UTC"), ("0 2 * * *", None, "Paris")],
)
def test_a_bad_schedule_is_explained(cron, interval, timezone):
    with pytest.raises(InputError):
        make_schedule(cron, interval, timezone)


def test_an_interval_is_in_seconds():
    assert make_schedule(None, 90, "UTC").interval.total_seconds() == 90


def test_serve_says_how_to_get_a_server(root, tmp_path):
    done = run("shrike", "serve", cwd=root, ok=False, env={"PREFECT_HOME": str(tmp_path / "home")})
    assert "PREFECT_API_URL is not set" in done.said


def test_the_list_of_commands_imports_neither_prefect_nor_torch(tmp_path):
    program = "import sys, shrike_avqa.pipeline.cli.main; "
    program += "assert not {'prefect', 'torch'} & set(sys.modules)"
    run(sys.executable, "-c", program, cwd=tmp_path)


def test_secrets_are_blanked_out(monkeypatch):
    monkeypatch.setenv("HF_TOKEN", "hf_abcdef")
    monkeypatch.setenv("USE_TOKEN", "1")
    text = "1: hf_abcdef at http://me:p@ss@host/a@b"
    assert redacted(text) == "1: <HF_TOKEN> at http://<login>@host/a@b"


def test_a_title_is_not_read_as_markdown():
    shown = MarkdownIt().render(literal("![a](b) *c* <i> `d` &amp;"))
    assert shown == "<p>![a](b) *c* &lt;i&gt; `d` &amp;amp;</p>\n"
