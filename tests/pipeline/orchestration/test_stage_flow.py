"""A stage as a flow, with a server that works, one that dies and one that is down."""

import os

import pytest

from tests.pipeline.orchestration.toy import COMMAND, notes
from tests.workspaces import outputs, run, wait_until

pytestmark = pytest.mark.system

KEY = "sk-very-secret"


def test_faults_are_retried_and_users_mistakes_are_not(prefect, start, tmp_path, monkeypatch):
    monkeypatch.setenv("SHRIKE_API_KEY", KEY)
    monkeypatch.setenv("PREFECT_FLOWS_DEFAULT_RETRIES", "2")

    def flow_of(*items):
        before = {run["id"] for run in prefect.runs("shrike-toy")}
        stage = start(*COMMAND, *items)
        stage.ended()
        (new,) = [run for run in prefect.runs("shrike-toy") if run["id"] not in before]
        ended = ("COMPLETED", "FAILED")
        wait_until(
            lambda: sum(t["state_type"] in ended for t in prefect.tasks(new["id"])) == len(items)
        )
        assert KEY not in f"{new} {prefect.tasks(new['id'])} {prefect.log(new['id'])}"
        return stage, new, sorted(task["run_count"] for task in prefect.tasks(new["id"]))

    stage, flow, tries = flow_of("a", "flaky", "b")
    assert (stage.process.returncode, flow["state_type"], tries) == (0, "COMPLETED", [1, 1, 2])
    assert sorted(notes(tmp_path, "published")) == ["a", "b", "flaky"]
    assert "3 new, 0 failed" in prefect.log(flow["id"])
    assert prefect.artifacts(flow["id"], "progress") == [100]
    assert prefect.artifacts(flow["id"], "table") == [[{"Video": "<b>a</b>\\x1b", "Score": "1"}]]

    stage, flow, tries = flow_of("refused")
    assert (stage.process.returncode, flow["state_type"], tries) == (1, "FAILED", [1])
    assert stage.said == "Error: The key <SHRIKE_API_KEY> is wrong.\n"
    assert flow["state"]["message"] == "The key <SHRIKE_API_KEY> is wrong."

    stage, flow, tries = flow_of("broken")
    assert (stage.process.returncode, flow["state_type"], tries) == (1, "FAILED", [3])
    assert "ValueError: a fault" in stage.said
    assert len(notes(tmp_path, "starts")) == 3


@pytest.mark.parametrize("fate", ["killed", "frozen"])
def test_the_stage_ends_once_and_well_when_its_server_is_lost(prefect, start, tmp_path, fate):
    items = ["wait1", "wait2", *"abcdef"]
    stage = start(*COMMAND, *items)
    stage.wait_for(lambda: notes(tmp_path, "begun"))
    for process in prefect.service.family():
        process.kill() if fate == "killed" else process.suspend()
    (tmp_path / "go").touch()
    assert stage.ended() == 0, stage.said
    assert sorted(notes(tmp_path, "computed")) == sorted(items)
    assert len(notes(tmp_path, "starts")) == 1
    assert "has not recorded the end of toy" in stage.said
    assert "Traceback" not in stage.said


def test_a_server_that_is_down_costs_one_line(start, fresh):
    address = os.environ["PREFECT_API_URL"].replace("//", "//me:hunter2@")
    done = run("shrike", "run", "clip", cwd=fresh, env={"PREFECT_API_URL": address})
    assert "will not record clip" in done.said
    assert "hunter2" not in done.said
    assert len(outputs(fresh, "clips")) == 9
