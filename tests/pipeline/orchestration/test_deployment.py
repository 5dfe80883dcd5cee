"""The deployment shrike/reproduce, by both routes, as a user runs it."""

import json

import pytest
from dvc.api import DVCFileSystem
from ruamel.yaml import YAML

from tests.pipeline.orchestration.services import alive
from tests.workspaces import outputs, run, set_params, stale, wait_until

pytestmark = pytest.mark.system

WATCH = ("prefect", "deployment", "run", "shrike/reproduce", "--watch", "--watch-interval", 1)
STAGES = [
    "clip",
    "annotate",
    "extract",
    "encode_questions",
    "train_graph",
    "train_answer",
    "evaluate",
    "report",
]


def served(start, root, *options, env=None):
    runner = start("shrike", "serve", *options, cwd=root / "data", env=env)
    runner.wait_to_say("polling for scheduled runs")
    return runner


def pooled(start, root, env=None):
    command = ("prefect", "worker", "start", "--pool", "shrike", "--type", "process")
    runner = start(*command, "--limit", 1, env=env)
    runner.wait_to_say("started!")
    run("prefect", "deploy", "--all", cwd=root)
    return runner


def cancel_in_mid_stage(prefect, runner, **parameters):
    parent = prefect.trigger(**parameters)
    runner.hold_a_worker()
    work = runner.running("dvc") + runner.running("run", "clip")
    assert len(work) >= 2
    work += runner.running("shrike_avqa.pipeline.work.worker")
    run("prefect", "flow-run", "cancel", parent, cwd=runner.log.parent)
    wait_until(lambda: not any(map(alive, work)))
    assert prefect.final_state(parent)["type"] == "CANCELLED"
    (child,) = prefect.children(parent).values()
    assert prefect.final_state(child["id"])["type"] == "CANCELLED"


def test_a_served_run_makes_everything_with_a_child_run_a_stage(prefect, start, fresh, tmp_path):
    (fresh / "data/videos/<b>*bad*.mp4").write_text("no video")
    set_params(fresh, {"clip.max_rejected": 0.5})
    served(start, fresh)
    run(*WATCH, cwd=tmp_path)

    (parent,) = prefect.runs("shrike")
    children = {name: run["id"] for name, run in prefect.children(parent["id"]).items()}
    assert set(children) == {f"shrike-{stage}" for stage in STAGES}
    assert {prefect.state(child)["type"] for child in children.values()} == {"COMPLETED"}
    assert "Running stage 'train_answer'" in prefect.log(parent["id"])
    assert prefect.artifacts(children["shrike-extract"], "progress") == [100]
    ((rejected,),) = prefect.artifacts(children["shrike-clip"], "table")
    assert "<b>*bad*.mp4" in rejected.values()
    assert prefect.artifacts(children["shrike-evaluate"], "table")
    assert stale(fresh) == set()


def test_a_pool_run_can_be_cancelled_and_the_next_completes(prefect, start, fresh, tmp_path):
    runner = pooled(start, fresh)
    cancel_in_mid_stage(prefect, runner, target="clip")
    run(*WATCH, "--param", "target=clip", cwd=tmp_path)

    (parent,) = [run for run in prefect.runs("shrike") if run["state_type"] == "COMPLETED"]
    assert parent["parameters"]["workspace"] == str(fresh)
    ((name, child),) = prefect.children(parent["id"]).items()
    assert (name, child["state_type"]) == ("shrike-clip", "COMPLETED")
    assert prefect.artifacts(child["id"], "progress") == [100]
    assert stale(fresh, "clip") == set()

    refused = prefect.trigger(target="--force")
    assert "There is no stage" in prefect.final_state(refused)["message"]
    wait_until(lambda: runner.family() == [runner.process])
    assert "Traceback" not in prefect.log(refused)


def test_overrides_hold_for_their_own_run_alone_even_a_cancelled_one(
    prefect, start, fresh, tmp_path
):
    runner = served(start, fresh, "--cron", "0 0 1 1 *", "--timezone", "Asia/Tokyo")
    (deployment,) = prefect.post("/deployments/filter")
    assert deployment["schedules"][0]["schedule"]["timezone"] == "Asia/Tokyo"
    head, params = ((fresh / name).read_text() for name in (".git/HEAD", "params.yaml"))
    prompt = "a, b: [c] ${oc.env:HOME} $(touch made) 'd'"
    overrides = {"clip.segments": 3, "annotate.prompt": prompt}
    cancel_in_mid_stage(prefect, runner, target="clip", overrides=overrides)
    assert (fresh / ".git/HEAD").read_text() == head

    run(*WATCH, "--params", json.dumps({"target": "clip", "overrides": overrides}), cwd=tmp_path)
    assert (fresh / "params.yaml").read_text() == params
    assert outputs(fresh, "clips") == {}
    (experiment,) = run("dvc", "exp", "list", "--name-only", cwd=fresh).stdout.split()
    files = DVCFileSystem(str(fresh), rev=experiment)
    settings = YAML(typ="safe").load(files.cat_file("/params.yaml"))
    assert (settings["clip"]["segments"], settings["annotate"]["prompt"]) == (3, prompt)
    assert json.loads(files.cat_file("/artifacts/clips/manifest.json"))["sampling"]["segments"] == 3

    state = prefect.final_state(prefect.trigger(overrides={"data.videos": "corrections"}))
    assert state["type"] == "FAILED"
    assert "There are no videos" in state["message"]


@pytest.mark.parametrize("route", [served, pooled])
def test_the_work_outlives_the_server(prefect, start, fresh, route):
    runner = route(start, fresh, env={"PREFECT_CLIENT_MAX_RETRIES": "0"})  # to give up soon
    prefect.trigger(target="annotate")
    worker = runner.hold_a_worker()
    (dvc,) = runner.running("dvc", "repro")
    prefect.service.kill()
    if route is served:  # It waits for its run before it exits.
        runner.wait_to_say("Failed the last")
    else:  # It stops its run as it exits.
        flow = dvc.parent()
        runner.process.terminate()
        wait_until(lambda: not alive(flow))
    worker.resume()
    wait_until(lambda: not alive(dvc))
    if route is served:
        assert runner.ended() == 1
        assert "Error: The Prefect server" in runner.said

    said = (fresh / ".shrike/reproduce.log").read_text()
    assert said.count("clip: 8 videos, 0 from the work cache, 8 new") == 1, said
    assert "will not record annotate" in said
    assert "Traceback" not in said
    assert len(outputs(fresh, "annotations")) == 8
    assert stale(fresh, "annotate") == set()
