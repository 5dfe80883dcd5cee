"""The commands, in a workspace that `dvc repro` has finished."""

import json
import shutil
import sys

import numpy as np
import pytest
from safetensors.numpy import load_file

from shrike_avqa.errors import InputError
from shrike_avqa.features.stored import read_header
from shrike_avqa.pipeline.data.cards import read_answer_card
from shrike_avqa.pipeline.fitting.scope import foreign_question
from shrike_avqa.pipeline.workspace.paths import Workspace
from tests.features.video.fixtures import write_video
from tests.workspaces import build_tiny_clip, outputs, run, run_stages, set_params

IMPORTED = {"features.imported": True, "model.token_geometry": False, "model.loudness": False}

VIDEO = "generated_00004"


def read(root, *parts):
    text = root.joinpath("artifacts", *parts).read_text()
    return [*map(json.loads, text.splitlines())] if parts[-1].endswith("l") else json.loads(text)


def test_the_stages_write_the_published_forms(finished):
    manifest = read(finished, "clips", "manifest.json")
    steps = len(manifest["videos"][VIDEO]["seconds"])
    features = load_file(finished / f"artifacts/features/{VIDEO}.safetensors")
    assert {name: array.shape for name, array in features.items()} == {
        "visual": (steps, 24), "tokens": (steps, 14, 32), "centres": (steps, 14, 2),
        "areas": (steps, 14), "audio": (steps, 128), "loudness": (steps,),
    }  # fmt: skip
    metrics = read(finished, "evaluation", "metrics.json")["test"]
    assert metrics.keys() >= {"accuracy", "questions", "by_modality", "by_type", "question_only"}
    assert (metrics["videos"], metrics["videos_seen_in_training"]) == (2, 0)
    assert read(finished, "graph_model", "model.json")["decoder"]["run"]["samples"] == 5
    assert (finished / "artifacts/report/index.html").exists()


def test_score_agrees_with_evaluate(finished):
    files = "data/questions/test.json", "artifacts/evaluation/predictions/test.jsonl"
    score = json.loads(run("shrike", "score", *files, "--json", cwd=finished).stdout)
    metrics = read(finished, "evaluation", "metrics.json")["test"]
    assert all(score[name] == metrics[name] for name in ("accuracy", "by_modality", "by_type"))


def test_ask_gives_evaluates_answers_from_the_models_folder_alone(finished, tmp_path, empty_cache):
    rows = read(finished, "evaluation", "predictions", "test.jsonl")
    rows = [row for row in rows if row["video_id"] == "generated_00001"]
    scope = read_answer_card(finished / "artifacts/answer_model").scope
    rows = [row for row in rows if not foreign_question(scope, row["question"])]
    assert len(rows) > 10
    shutil.copytree(finished / "artifacts/answer_model", tmp_path / "model")
    shutil.copy(finished / "data/videos/generated_00001.mp4", tmp_path / "my video.mp4")
    questions = [row["question"] for row in rows]

    done = run(
        "shrike", "ask", "my video.mp4", *questions, "--model", "model", "--json", cwd=tmp_path
    )

    answers = json.loads(done.stdout)
    assert [(a["question"], a["answer"]) for a in answers] == [
        (r["question"], r["answer"]) for r in rows
    ]
    assert [a["confidence"] for a in answers] == pytest.approx(
        [r["confidence"] for r in rows], abs=0.02
    )
    assert len(list((empty_cache / "extract").glob("*/*"))) == 1


def test_ask_says_what_is_wrong_with_a_video(workspace, tmp_path):
    silent = write_video(tmp_path / "silent.mp4", 1, audio=None)
    assert "has no sound" in run("shrike", "ask", silent, "Is it?", cwd=workspace).stderr
    (tmp_path / "bad.mp4").write_text("<html>")
    assert (
        "cannot be used"
        in run("shrike", "ask", tmp_path / "bad.mp4", "Is it?", cwd=workspace, ok=False).said
    )


@pytest.mark.parametrize(
    "arguments", [["--help"], ["inspect"], ["inspect", VIDEO], ["cache", "info"]]
)
def test_quick_commands_import_nothing_heavy(finished, arguments):
    program = "from shrike_avqa.pipeline.cli.main import main; main()"
    done = run(sys.executable, "-X", "importtime", "-c", program, *arguments, cwd=finished)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "prefect", "dvc", "av"}


def test_a_correction_is_checked_laid_over_and_exported(workspace):
    run("shrike", "correct", VIDEO, cwd=workspace)
    path = workspace / f"corrections/{VIDEO}.json"
    fix = {"segments": [{"second": 1, "triplets": [["Erhu", "left", "scene"]]}]}
    path.write_text(json.dumps(fix).replace("Erhu", "kazoo"))
    assert (
        "second 1: 'kazoo left scene'"
        in run("shrike", "correct", VIDEO, cwd=workspace, ok=False).said
    )
    path.write_text(json.dumps(fix), encoding="utf-16")

    shown = run("shrike", "inspect", VIDEO, "--json", cwd=workspace).stdout
    assert json.loads(shown)["segments"][1]["triplets"] == [["erhu", "left", "scene"]]
    assert "corrected" in run("shrike", "inspect", VIDEO, cwd=workspace).stdout
    assert json.loads(run("shrike", "inspect", "--json", cwd=workspace).stdout)["corrected"] == 1
    against = run("shrike", "inspect", "--against", "corrections", "--json", cwd=workspace).stdout
    assert json.loads(against)["all"]["wanted"] == 1

    run("shrike", "export", "graphs", "out", cwd=workspace)
    assert (workspace / f"out/{VIDEO}.json").read_text() == shown
    assert "not empty" in run("shrike", "export", "graphs", "out", cwd=workspace, ok=False).said
    refused = run("shrike", "correct", "--from", "data/truth", cwd=workspace, ok=False)
    assert "--replace" in refused.said
    assert [file.name for file in path.parent.glob("*.json")] == [path.name]


def test_an_id_never_leads_out_of_its_folder(finished):
    for command in (["inspect"], ["correct"], ["export", "segments", "out"]):
        assert (
            "no video" in run("shrike", *command, "../clips/manifest", cwd=finished, ok=False).said
        )


@pytest.mark.system
def test_export_segments(workspace):
    run("shrike", "export", "segments", "out", VIDEO, cwd=workspace)
    seconds = read(workspace, "clips", "manifest.json")["videos"][VIDEO]["seconds"]
    assert sorted(p.name for p in (workspace / "out" / VIDEO).iterdir()) == [
        f"{s:04}.mp4" for s in seconds
    ]


def test_check_reports_every_fault_at_once(workspace):
    assert "BAD" not in run("shrike", "check", cwd=workspace).said
    (workspace / f"data/videos/{VIDEO}.mp4").rename(workspace / "data/videos/renamed.mp4")
    (workspace / "data/videos/cut.mp4").write_bytes(
        (workspace / "data/videos/renamed.mp4").read_bytes()[:900]
    )
    missing = {"features.audio": "vggish", "features.vggish_weights": "nowhere.pth"}
    set_params(
        workspace,
        missing | {"annotate.backend": "server", "annotate.server_command": "no-such-server"},
    )
    said = run("shrike", "check", cwd=workspace, ok=False).said
    for part in (
        "cut.mp4",
        f"there is no video '{VIDEO}'",
        "nowhere.pth",
        "no-such-server",
        "4 checks failed",
    ):
        assert part in said


def test_import_refills_a_pruned_cache(workspace, capfd):
    folders = "clips", "annotations", "features"
    before = outputs(workspace, *folders)
    run("shrike", "cache", "prune", "--replies", cwd=workspace)
    assert (
        "8 for clip, 8 for annotate, 8 for extract"
        in run("shrike", "cache", "import", cwd=workspace).said
    )
    run_stages(workspace, "clip", "annotate", "extract")
    assert capfd.readouterr().err.count("8 from the work cache, 0 new") == 3
    assert outputs(workspace, *folders) == before


def test_exported_features_and_graphs_train_without_videos(workspace):
    run("shrike", "export", "features", "data/features", cwd=workspace)
    run("shrike", "export", "graphs", "graphs", cwd=workspace)
    assert np.load(workspace / f"data/features/visual_tome14/{VIDEO}.npy").shape == (60, 14, 32)
    # The files hold no geometry and no loudness, and corrections none of the annotator's doubt.
    set_params(workspace, IMPORTED | {"features.imported": False, "train_answer.network": "shrike"})
    for stage in ("train_graph", "train_answer", "evaluate"):
        run("shrike", "run", stage, cwd=workspace)
    before = outputs(workspace, "evaluation/predictions")
    for video in (workspace / "data/videos").glob("*.mp4"):
        video.unlink()
    set_params(workspace, IMPORTED)
    run_stages(workspace, "clip", "annotate", "extract")
    with pytest.raises(InputError, match="shrike correct --from"):
        run_stages(workspace, "train_graph")

    run("shrike", "correct", "--from", "graphs", cwd=workspace)
    for stage in ("train_graph", "train_answer", "evaluate"):
        run("shrike", "run", stage, cwd=workspace)

    assert outputs(workspace, "evaluation/predictions") == before
    assert read(workspace, "evaluation", "details.json")["models"]["vision"] == "imported"


def test_faulty_imported_features_are_rejected_by_name(workspace, capfd):
    for id in "abcde":
        arrays = {"frame_x": (60, 7), "ToMe_feat/tome14": (60, 14, 9), "vggish": (62, 128)}
        for folder, shape in arrays.items():
            (workspace / "data/features" / folder).mkdir(parents=True, exist_ok=True)
            np.save(workspace / "data/features" / folder / id, np.ones(shape))
    np.save(workspace / "data/features/vggish/b", np.full((60, 128), np.nan))
    np.save(workspace / "data/features/vggish/c", np.array([{}], dtype=object))
    np.save(workspace / "data/features/vggish/d", np.ones((10, 128)))
    (workspace / "data/features/frame_x/e.npy").unlink()
    set_params(workspace, IMPORTED | {"clip.max_rejected": 0.9})
    run_stages(workspace, "extract")
    assert read_header(workspace / "artifacts/features/a.safetensors")[1]["audio"] == [60, 128]
    reasons = read(workspace, "features", "rejected.json")
    for id, cause in zip("bcde", ("NaN", "no array of numbers", "steps", "missing"), strict=True):
        assert cause in reasons[id]


@pytest.mark.parametrize("change", ["features.fit", "features.vision", "clip.steps"])
def test_features_of_another_recipe_are_refused(workspace, tmp_path, change):
    other = {"features.fit": "crop", "clip.steps": 4}.get(change) or str(
        build_tiny_clip(tmp_path / "clip", 1)
    )
    set_params(workspace, {change: other})
    run_stages(workspace, "clip", "extract")
    with pytest.raises(InputError, match=f"made in another way.*{change.partition('.')[2]}"):
        run_stages(workspace, "evaluate")


def test_lacking_videos_count_as_wrong_and_swapped_sound_is_heard(workspace, capfd):
    rows = [
        {
            "video_id": video,
            "unmatch_audio": sound,
            "question": "Is there a drum sound?",
            "answer": "no",
        }
        for video, sound in [
            (VIDEO, None),
            (VIDEO, "generated_00000"),
            ("gone", None),
            (VIDEO, "gone"),
        ]
    ]
    (workspace / "data/questions/test.json").write_text(json.dumps(rows))
    run_stages(workspace, "encode_questions", "evaluate")
    own, swapped, *lacking = read(workspace, "evaluation", "predictions", "test.jsonl")
    assert own["confidence"] != swapped["confidence"]
    assert [row["answer"] for row in lacking] == [None, None]
    metrics = read(workspace, "evaluation", "metrics.json")["test"]
    assert (metrics["questions"], metrics["unanswered"]) == (4, 2)
    assert "test.json, item 3: there is no video 'gone'" in capfd.readouterr().err


def test_a_later_format_asks_for_an_upgrade(workspace):
    card = workspace / "artifacts/answer_model/model.json"
    card.write_text(card.read_text().replace('"format_version": 2', '"format_version": 3'))
    with pytest.raises(InputError, match="Upgrade"):
        run_stages(Workspace.open(workspace).root, "evaluate")
