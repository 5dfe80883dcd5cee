"""The pipeline as DVC runs it."""

import json
import os
import re
import shutil
import signal
import subprocess

import psutil
import pytest

from shrike_avqa.pipeline.workspace.template import INSTALLED, PACKAGES, TEMPLATE, TEMPLATE_FILES
from tests.features.video.fixtures import write_video
from tests.workspaces import make_workspace, outputs, run, set_params, wait_until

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


def repro(root, *arguments, **options):
    done = run("dvc", "repro", *arguments, cwd=root, **options)
    return re.findall(r"Running stage '(\w+)'", done.stdout), done.said


def install_elsewhere(folder):
    """The environment of a second installation, which writes its bytecode as users' do."""
    for package in PACKAGES:
        shutil.copytree(
            INSTALLED / package, folder / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    for name in TEMPLATE_FILES:
        (folder / name).parent.mkdir(exist_ok=True)
        shutil.copy(TEMPLATE / name, folder / name)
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
    run("shrike", "inspect", cwd=workspace, env=env)
    assert repro(workspace, env=env)[0] == []
    with (tmp_path / "site/models/experts.py").open("a") as code:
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
    moments |= dict.fromkeys(TRAINING[:2], has(empty_cache / "checkpoints", "*.safetensors"))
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


def test_a_change_in_a_linked_folder_is_noticed(tmp_path):
    run("shrike", "init", "w", cwd=tmp_path)
    (tmp_path / "far").mkdir()
    (tmp_path / "w/data/videos/link").symlink_to(tmp_path / "far")
    write_video(tmp_path / "far/a.mp4", 1)
    repro(tmp_path / "w", "clip")
    repro(tmp_path / "w", "clip")
    write_video(tmp_path / "far/a.mp4", 2)
    assert "1 new" in repro(tmp_path / "w", "clip")[1]
