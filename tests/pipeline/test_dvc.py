"""The pipeline as DVC runs it."""

import json
import os
import re
import shutil
import signal
import subprocess
from functools import partial

import psutil
import pytest

from shrike_avqa.pipeline.workspace.code import PACKAGE
from shrike_avqa.pipeline.workspace.create import TEMPLATE_FILES
from shrike_avqa.pipeline.workspace.settings import TEMPLATE
from tests.features.video.fixtures import write_video
from tests.workspaces import make_workspace, outputs, repro, run, set_params, wait_until

TRAINING = ["train_graph", "train_answer", "evaluate", "report"]
RESULTS = (
    "clips",
    "annotations",
    "features",
    "questions",
    "graph_model",
    "answer_model",
    "evaluation",
)


def install_elsewhere(folder):
    """The environment of a second installation, which writes its bytecode as users' do."""
    shutil.copytree(PACKAGE, folder / PACKAGE.name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in TEMPLATE_FILES:
        (copy := folder / PACKAGE.name / "packaged" / name).parent.mkdir(exist_ok=True)
        shutil.copy(TEMPLATE / name, copy)
    return {"PYTHONPATH": str(folder), "PYTHONDONTWRITEBYTECODE": ""}


def test_a_second_run_does_nothing_even_with_other_workers(workspace):
    set_params(workspace, {"run.workers": 3, "run.frame_batch": 2, "run.request_batch": 5})
    assert repro(workspace)[0] == []
    metrics = json.loads(run("dvc", "metrics", "show", "--json", cwd=workspace).stdout)
    assert (
        "question_only" in metrics[""]["data"]["artifacts/evaluation/metrics.json"]["data"]["test"]
    )
    run("dvc", "plots", "show", cwd=workspace)
    page = (workspace / "dvc_plots/index.html").read_text()
    assert all(name in page for name in ("recall", "train_loss", "Audio/Counting"))


def test_an_empty_workspace_says_where_the_data_goes(tmp_path):
    run("shrike", "init", "w", cwd=tmp_path)
    said = repro(tmp_path / "w", ok=False)[1]
    assert all(
        part in said for part in ("w/data/videos", "w/data/questions", "GeWu-Lab/MUSIC-AVQA")
    )


@pytest.mark.system
def test_each_change_reruns_only_what_it_touches(workspace, tmp_path):
    set_params(workspace, {"train_answer.learning_rate": 0.01})
    assert repro(workspace)[0] == TRAINING[1:]

    fix = {"segments": [{"second": 0, "triplets": [["erhu", "left", "scene"]]}]}
    (workspace / "corrections/generated_00005.json").write_text(json.dumps(fix))
    assert repro(workspace)[0] == TRAINING

    write_video(workspace / "data/videos/added.mp4")
    assert repro(workspace, "annotate", "extract")[1].count("8 from the work cache, 1 new") == 3

    repro(workspace)
    env = install_elsewhere(tmp_path / "site")
    assert repro(workspace, env=env)[0] == []
    with (tmp_path / "site/shrike_avqa/models/experts.py").open("a") as code:
        code.write("# An edit.\n")
    assert repro(workspace, env=env)[0][:2] == TRAINING[:2]


@pytest.mark.system
def test_another_machine_trains_from_pulled_artifacts(workspace, tmp_path):
    run("dvc", "remote", "add", "--default", "shelf", tmp_path / "remote", cwd=workspace)
    run("dvc", "push", cwd=workspace)
    run("git", "add", "--all", cwd=workspace)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@localhost",
        "commit",
        "-m",
        "Run",
        cwd=workspace,
    )
    run("git", "clone", workspace, "clone", cwd=tmp_path)
    clone = tmp_path / "clone"
    env = install_elsewhere(tmp_path / "site") | {"SHRIKE_CACHE": str(tmp_path / "other cache")}

    run("dvc", "pull", cwd=clone, env=env)
    assert "8 for extract" in run("shrike", "cache", "import", cwd=clone, env=env).said
    set_params(clone, {"train_graph.seed": 1})
    assert repro(clone, "--downstream", "train_graph", env=env)[0] == TRAINING

    assert not list((clone / "data/videos").glob("*.mp4"))
    assert outputs(clone, "clips") == outputs(workspace, "clips")
    assert outputs(clone, "answer_model") != outputs(workspace, "answer_model")


@pytest.mark.system
def test_a_run_killed_in_every_stage_ends_as_an_unbroken_one(tmp_path, tiny_clip, empty_cache):
    longer = {"train_graph.epochs": 30, "train_answer.epochs": 30}
    unbroken = make_workspace(tmp_path / "unbroken", tiny_clip, 24, longer | {"run.workers": 1})
    repro(unbroken, env={"SHRIKE_CACHE": str(tmp_path / "unbroken cache")})
    root = make_workspace(tmp_path / "broken", tiny_clip, 24, longer | {"run.workers": 2})

    def has(folder, pattern):
        return lambda: any(folder.glob(pattern))

    whole = "??/" + "[0-9a-f]" * 64
    moments = {stage: has(empty_cache / stage, whole) for stage in ("clip", "annotate", "extract")}
    moments["encode_questions"] = has(root / "artifacts", "questions")
    checkpoints = partial((empty_cache / "checkpoints").glob, whole)
    moments["train_graph"] = lambda: any(checkpoints())
    moments["train_answer"] = lambda: len([*checkpoints()]) > 2  # The finished decoder left two.
    moments |= {
        "evaluate": has(root / "artifacts", "evaluation/predictions"),
        "report": has(root / "artifacts", "report"),
    }
    for stage, is_under_way in moments.items():
        dvc = subprocess.Popen(["dvc", "repro", stage], cwd=root, start_new_session=True)
        wait_until(is_under_way)
        os.killpg(dvc.pid, signal.SIGKILL)
        dvc.wait()
        kept = len(list((empty_cache / stage).glob(whole)))
        said = repro(root, stage)[1]
        assert not kept or f"{kept} from the work cache, {24 - kept} new" in said
        assert stage not in TRAINING[:2] or "going on from step" in said

    assert outputs(root, *RESULTS) == outputs(unbroken, *RESULTS)
    assert repro(root)[0] == []


@pytest.mark.system
def test_a_stage_that_outlives_its_dvc_is_waited_for(finished, tmp_path, tiny_clip, empty_cache):
    root = make_workspace(tmp_path / "w", tiny_clip)
    dvc = subprocess.Popen(["dvc", "repro", "extract"], cwd=root)
    wait_until((root / "artifacts/features").exists)
    orphans = psutil.Process(dvc.pid).children(recursive=True)
    dvc.kill()
    dvc.wait()
    repro(root, "extract")
    psutil.wait_procs(orphans, timeout=60)
    assert outputs(root, "features") == outputs(finished, "features")


@pytest.mark.system
@pytest.mark.parametrize("stage", ["clip", "train_answer"])
def test_a_disk_that_takes_no_more_gives_a_clear_error(workspace, finished, tmp_path, stage):
    env = {"SHRIKE_CACHE": str(tmp_path / "new cache")}
    limited = f"ulimit -f 16; exec shrike run {stage}"
    assert "disk is full" in run("sh", "-c", limited, cwd=workspace, env=env, ok=False).said
    assert not list((tmp_path / "new cache").glob("clip/*/*.partial"))
    run("shrike", "run", stage, cwd=workspace, env=env)
    assert outputs(workspace, *RESULTS) == outputs(finished, *RESULTS)


@pytest.mark.system
def test_a_new_test_set_trains_nothing_even_with_videos_of_its_own(workspace):
    model = outputs(workspace, "graph_model", "answer_model", "curves")
    extra = workspace / "data/questions/extra.csv"
    extra.write_text("video_id,question,answer\ngenerated_00000,Is it a long new question?,no")
    set_params(workspace, {"data.tests.extra": "extra"})
    assert repro(workspace)[0] == ["encode_questions", "evaluate", "report"]

    write_video(workspace / "data/videos/new.mp4")
    extra.write_text("video_id,question,answer\nnew,Is it?,no")
    assert repro(workspace)[1].count("has this very training, finished") == 2
    assert outputs(workspace, "graph_model", "answer_model", "curves") == model


@pytest.mark.system
def test_experiments_in_a_copy_read_the_workspaces_own_files(workspace, tmp_path):
    """Neither the videos, the questions nor this correction are in git."""
    fix = {"segments": [{"second": 0, "triplets": [["erhu", "left", "scene"]]}]}
    (workspace / "corrections/generated_00005.json").write_text(json.dumps(fix))
    params, model = (workspace / "params.yaml").read_text(), outputs(workspace, "answer_model")
    for part in ("name", "email"):
        run("git", "config", f"user.{part}", "test@localhost", cwd=workspace)

    def experiment(*arguments):
        return run("dvc", "exp", *arguments, cwd=workspace).said

    said = experiment("run", "--temp", "-n", "temp", "-S", "train_answer.epochs=1")
    assert "1 corrected segments" in said
    assert not re.search(r"[1-9] new", said)
    experiment("run", "--queue", "-n", "queued", "-S", "train_answer.epochs=3")
    experiment("run", "--run-all")
    assert (workspace / "params.yaml").read_text() == params
    assert outputs(workspace, "answer_model") == model

    experiment("apply", "queued")
    card = json.loads((workspace / "artifacts/answer_model/model.json").read_text())
    assert (len(card["run"]["history"]), card["decoder"]["corrected_segments"]) == (3, 1)


@pytest.mark.system
def test_the_pipeline_learns_what_the_question_alone_cannot_tell(tmp_path, tiny_clip, empty_cache):
    """CLIP is random here, so this is mostly learnt by ear."""
    changes = {"model.width": 32, "model.standardise": True, "train_answer.epochs": 8}
    changes |= {"train_answer.learning_rate": 3e-3, "train_answer.decay": "cosine"}
    repro(make_workspace(tmp_path / "w", tiny_clip, 150, changes), "evaluate")
    test = json.loads((tmp_path / "w/artifacts/evaluation/metrics.json").read_text())["test"]
    assert test["videos_seen_in_training"] == 0
    assert test["accuracy"] > test["question_only"] + 10
