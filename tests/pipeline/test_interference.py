"""Inputs that change in mid-run, damage, and kills: nothing stale, and nothing lost."""

import errno
import importlib
import json
import os
import shutil
import stat
import subprocess
from pathlib import Path
from unittest.mock import Mock

import pytest
from safetensors.numpy import load_file, save_file

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.manifest import read_manifest
from shrike_avqa.pipeline.stages.runner import run_stage
from shrike_avqa.pipeline.stages.stamp import stamp_of
from shrike_avqa.pipeline.work.cache import WorkCache
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor
from shrike_avqa.pipeline.work.pool import WorkerPool
from shrike_avqa.pipeline.workspace.create import create_workspace
from shrike_avqa.pipeline.workspace.paths import Workspace
from tests.features.video.fixtures import write_video
from tests.workspaces import (
    build_tiny_clip,
    outputs,
    repro,
    run,
    run_stages,
    set_params,
    stale,
    wait_until,
)

VIDEO = "generated_00004"
FIX = '{"segments": [{"second": 0, "triplets": []}]}'


@pytest.mark.parametrize(
    ("stage", "change", "named"),
    [
        ("train_answer", lambda root: set_params(root, {"train_answer.epochs": 9}), "settings"),
        (
            "train_graph",
            lambda root: (root / f"corrections/{VIDEO}.json").write_text(FIX),
            "corrections",
        ),
        ("clip", lambda root: write_video(root / "data/videos/late.mp4"), "videos"),
        (
            "encode_questions",
            lambda root: (root / "data/questions/val.json").write_text("[]"),
            "questions",
        ),
    ],
)
def test_a_stage_whose_inputs_change_meanwhile_is_not_done(
    workspace, monkeypatch, stage, change, named
):
    module = importlib.import_module(f"shrike_avqa.pipeline.stages.{stage}")
    work = module.run
    monkeypatch.setattr(module, "run", lambda *given: (work(*given), change(workspace)))
    with pytest.raises(InputError, match=f"{stage} is not done, because its {named} changed"):
        run_stages(workspace, stage)


@pytest.mark.system
def test_dvc_records_no_model_under_later_settings_and_the_work_survives(workspace):
    set_params(workspace, {"train_answer.epochs": 40})
    checkpoints = WorkCache.default().entries
    before = len([*checkpoints("checkpoints")])
    dvc = subprocess.Popen(["dvc", "repro", "train_answer"], cwd=workspace)
    wait_until(lambda: len([*checkpoints("checkpoints")]) > before)
    set_params(workspace, {"train_answer.epochs": 3})
    assert dvc.wait() != 0
    assert "train_answer" in stale(workspace)

    def epochs():
        card = json.loads((workspace / "artifacts/answer_model/model.json").read_text())
        return len(card["run"]["history"])

    repro(workspace, "train_answer")
    assert epochs() == 3
    set_params(workspace, {"train_answer.epochs": 40})
    assert "has this very training, finished" in repro(workspace, "train_answer")[1]
    assert epochs() == 40


def test_a_video_overwritten_after_its_digest_leaves_no_wrong_clip(tmp_path, empty_cache):
    root = create_workspace(tmp_path / "w", {}).root
    first = write_video(root / "data/videos/a.mp4", 2).read_bytes()

    def overwriting(job):
        write_video(root / "data/videos/a.mp4", 5)
        return WorkerPool(job)

    with pytest.raises(InputError, match="changed while it ran"):
        run_stage("clip", Workspace.open(root), Display(), Executor(root, overwriting))
    (root / "data/videos/a.mp4").write_bytes(first)
    run_stages(root, "clip")
    assert read_manifest(Workspace.open(root)).videos["a"].source_seconds == 2


@pytest.mark.parametrize("stage", ["annotate", "extract"])
def test_weights_replaced_after_their_digest_leave_nothing_wrong(workspace, tmp_path, stage):
    clip = build_tiny_clip(tmp_path / "clip", 2)
    set_params(workspace, {"features.vision": str(clip), "annotate.model": str(clip)})
    before = [*WorkCache.default().entries(stage)]

    def replacing(job):
        build_tiny_clip(clip, 3)
        return WorkerPool(job)

    with pytest.raises(InputError, match="changed while it ran"):
        run_stage(stage, Workspace.open(workspace), Display(), Executor(workspace, replacing))
    assert [*WorkCache.default().entries(stage)] == before


def test_a_video_overwritten_with_the_same_size_and_time_is_noticed(workspace):
    path = workspace / f"data/videos/{VIDEO}.mp4"
    facts, before = path.stat(), stamp_of(Workspace.open(workspace), "clip")
    path.write_bytes(
        write_video(workspace / "other.mp4", 1).read_bytes().ljust(facts.st_size, b" ")
    )
    os.utime(path, ns=(facts.st_atime_ns, facts.st_mtime_ns))
    assert path.stat().st_size == facts.st_size
    assert stamp_of(Workspace.open(workspace), "clip") != before


def test_features_that_are_not_finite_are_rejected_and_not_kept(workspace, tmp_path):
    file = build_tiny_clip(tmp_path / "clip") / "open_clip_model.safetensors"
    weights = load_file(file)
    save_file(weights | {"visual.proj": weights["visual.proj"] * 1e9}, file)
    set_params(workspace, {"features.vision": str(file.parent)})
    before = [*WorkCache.default().entries("extract")]
    with pytest.raises(InputError, match="8 of 8 failed"):
        run_stages(workspace, "extract")
    assert [*WorkCache.default().entries("extract")] == before
    assert "not finite" in (workspace / "artifacts/features/rejected.json").read_text()


@pytest.mark.parametrize("val", ["val", None])
def test_a_model_that_its_last_step_ruins_is_not_saved(workspace, val):
    one_step = {"train_answer.epochs": 1, "train_answer.batch_size": 1000}
    set_params(workspace, one_step | {"train_answer.learning_rate": 1e30, "data.val": val})
    with pytest.raises(InputError, match="stopped being a number"):
        run_stages(workspace, "encode_questions", "train_answer")
    assert outputs(workspace, "answer_model") == {}


def test_a_stored_model_that_is_no_number_gives_no_answers(workspace):
    file = workspace / "artifacts/answer_model/answerer.safetensors"
    save_file({name: array * float("nan") for name, array in load_file(file).items()}, file)
    with pytest.raises(InputError, match="not numbers"):
        run_stages(workspace, "evaluate")


def test_import_leaves_out_what_is_damaged(workspace, finished):
    clip, features = (
        workspace / f"artifacts/{name}"
        for name in (f"clips/{VIDEO}.mkv", f"features/{VIDEO}.safetensors")
    )
    clip.write_bytes(clip.read_bytes()[:-500])
    features.write_bytes(features.read_bytes()[:-2] + b"\1\1")
    graphs = workspace / f"artifacts/annotations/{VIDEO}.json"
    graphs.write_text(graphs.read_text().replace('"reply": "', '"reply": "edited '))
    run("shrike", "cache", "prune", "--replies", cwd=workspace)
    said = run("shrike", "cache", "import", cwd=workspace).said
    assert "7 for clip, 7 for annotate, 7 for extract" in said and said.count(VIDEO) == 3
    run_stages(workspace, "clip", "annotate", "extract")
    folders = "clips", "annotations", "features"
    assert outputs(workspace, *folders) == outputs(finished, *folders)


@pytest.mark.parametrize("place", [10, 200, -10])
def test_a_damaged_checkpoint_is_not_resumed(workspace, finished, monkeypatch, capfd, place):
    shutil.rmtree(WorkCache.default().root / "checkpoints")
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("dvclive.live.Live.next_step", Mock(side_effect=KeyboardInterrupt))
        run_stages(workspace, "train_answer")
    (checkpoint,) = WorkCache.default().entries("checkpoints")
    content = bytearray(checkpoint.read_bytes())
    content[place] ^= 0x40
    checkpoint.write_bytes(content)
    run_stages(workspace, "train_answer")
    assert "going on" not in capfd.readouterr().err
    assert outputs(workspace, "answer_model") == outputs(finished, "answer_model")


def test_training_outlives_a_failure_to_save_the_model(workspace, monkeypatch, capfd):
    set_params(workspace, {"train_answer.seed": 1})
    with monkeypatch.context() as patch, pytest.raises(OSError):
        patch.setattr(Path, "write_bytes", Mock(side_effect=OSError(errno.ENOSPC, "Full")))
        run_stages(workspace, "train_answer")
    run_stages(workspace, "train_answer")
    assert "has this very training, finished" in capfd.readouterr().err


@pytest.mark.system
def test_training_that_outlives_its_dvc_ends_well_and_is_used(workspace, tmp_path):
    set_params(workspace, {"train_answer.epochs": 150})
    before = len([*WorkCache.default().entries("checkpoints")])
    with (tmp_path / "log").open("w") as log:
        dvc = subprocess.Popen(["dvc", "repro", "train_answer"], cwd=workspace, stderr=log)
    wait_until(lambda: len([*WorkCache.default().entries("checkpoints")]) > before)
    dvc.kill()
    dvc.wait()
    assert "has this very training, finished" in repro(workspace, "train_answer")[1]
    assert "Error" not in (tmp_path / "log").read_text()


def test_every_output_can_be_read_by_whoever_the_umask_lets(finished):
    os.umask(mask := os.umask(0))
    files = [
        p
        for folder in (finished / "artifacts", finished.parent / "cache")
        for p in folder.rglob("*")
    ]
    assert {
        stat.S_IMODE(p.stat().st_mode) for p in files if p.is_file() and "locks" not in p.parts
    } == {0o666 & ~mask}


def test_ask_leaves_someone_elses_dvc_project_alone(finished, tmp_path):
    (tmp_path / "dvc.yaml").write_text("stages:\n  train: {cmd: python train.py}\n")
    (tmp_path / "params.yaml").write_text("train: {rate: 1}\n")
    model, video = finished / "artifacts/answer_model", finished / f"data/videos/{VIDEO}.mp4"
    run("shrike", "ask", video, "Is it?", "--model", model, cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["dvc.yaml", "params.yaml"]


def test_a_rejected_videos_questions_are_not_asked_of_its_namesake(workspace):
    shutil.copy(workspace / f"data/videos/{VIDEO}.mp4", workspace / "data/videos/01.mp4")
    (workspace / "data/videos/1.mp4").write_text("broken")
    for length in (243, 248):
        shutil.copy(workspace / "data/videos/01.mp4", workspace / f"data/videos/{'x' * length}.mp4")
    rows = [{"video_id": id, "question": "Is it?", "answer": "no"} for id in ("01", "1", "x" * 243)]
    (workspace / "data/questions/test.json").write_text(json.dumps(rows))
    set_params(workspace, {"clip.max_rejected": 0.5})
    run_stages(workspace, "clip", "annotate", "extract", "encode_questions", "evaluate")
    lines = (workspace / "artifacts/evaluation/predictions/test.jsonl").read_text().splitlines()
    assert [json.loads(line)["answer"] is None for line in lines] == [False, True, False]
    assert "longer than 243 bytes" in (workspace / "artifacts/clips/manifest.json").read_text()
