"""Answers with no model, from a model that reads graphs, and those that are declined."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import shrike_avqa as shrike
from shrike_avqa.pipeline.data.cards import read_answer_card
from shrike_avqa.pipeline.data.questions import read_questions
from shrike_avqa.pipeline.scoring.calibration import calibration_error, reliability
from shrike_avqa.pipeline.synthesis.film import film
from tests.workspaces import run, run_stages, set_params

VIDEO = "data/videos/generated_00000.mp4"


def ask(workspace, *arguments, **options):
    return run("shrike", "ask", *arguments, cwd=workspace, **options)


def test_with_no_model_the_graphs_answer_with_their_evidence(workspace, tmp_path):
    shutil.rmtree(workspace / "artifacts/answer_model")
    graphs = shrike.open_workspace(workspace).graphs("generated_00000")
    kind = next(t.subject for t in graphs.segments[0].triplets if t.object == "scene")
    kind = kind.rstrip("_123456789").replace("_", " ")
    questions = (f"do you see a {kind}", "What is the capital of <b>France</b>?")
    done = ask(workspace, VIDEO, *questions, "--json", "--explain", tmp_path / "why.html")

    there, foreign = json.loads(done.stdout)
    assert (there["answer"], there["reason"]) == ("yes", None)
    assert there["evidence"].startswith(f"{kind}, ")
    assert (foreign["answer"], foreign["confidence"]) == (None, 0)
    assert "'capital'" in foreign["reason"]
    page = (tmp_path / "why.html").read_text()
    assert 'class="part"' in page
    assert "&lt;b&gt;France" in page


def test_true_graphs_agree_with_every_answer_and_a_wrong_one_is_found(workspace):
    run("shrike", "correct", "--from", "data/truth", cwd=workspace)
    rows = json.loads((workspace / "data/questions/train.json").read_text())

    def inspect():
        (workspace / "asked.json").write_text(json.dumps(rows))
        command = "shrike inspect --against asked.json --json"
        return json.loads(run(*command.split(), cwd=workspace).stdout)

    first = read_questions(workspace / "data/questions/train.json")[0]
    done = ask(workspace, f"data/videos/{first.video_id}.mp4", first.question, "--graphs", "--json")
    assert json.loads(done.stdout)[0]["answer"] == first.answer
    before = (workspace / "artifacts/evaluation/metrics.json").read_text()
    run_stages(workspace, "evaluate")
    assert (workspace / "artifacts/evaluation/metrics.json").read_text() == before

    assert inspect()["overall"] == dict.fromkeys(("questions", "answered", "agreed"), len(rows))
    rows[0]["anser"] = "suona"
    rows.append(rows[1] | {"question_content": "Is there a voiceover?", "templ_values": "[]"})
    found = inspect()
    assert [video["video_id"] for video in found["disputed"]] == [rows[0]["video_id"]]
    assert found["by_template"]["Is there a voiceover?"]["answered"] == 0


@pytest.mark.parametrize("control", [{}, {"train_graph.shuffle": True}])
def test_plus_trusts_true_graphs_and_not_shuffled_ones(tmp_path, tiny_clip, control):
    from tests.workspaces import make_workspace

    changes = {"clip.segments": 2, "train_answer.epochs": 1, "train_graph.epochs": 1}
    root = make_workspace(tmp_path / "w", tiny_clip, 40, changes | control)
    shutil.copytree(root / "data/truth", root / "artifacts/annotations")
    run_stages(
        root, "clip", "extract", "encode_questions", "train_graph", "train_answer", "evaluate"
    )
    found = json.loads((root / "artifacts/evaluation/metrics.json").read_text())["test"]
    assert found["graph_only"] == 100
    assert found["accuracy"] < 60 if control else found["accuracy"] > 95


def test_a_model_declines_what_is_foreign_to_it_unless_told_to_guess(workspace, tmp_path):
    model = shrike.load_model(workspace / "artifacts/answer_model")
    asked = read_questions(workspace / "data/questions/train.json")[0]
    video = workspace / f"data/videos/{asked.video_id}.mp4"
    questions = [asked.question, "What is the capital of France?", "Is there a cello sound?"]
    known, foreign, unlearnt = model.ask(video, questions)
    assert (known.answer in model.card.answers, known.reason) == (True, None)
    assert (foreign.answer, unlearnt.answer) == (None, None)
    assert "no question like this" in foreign.reason
    assert "never learnt the cello" in unlearnt.reason
    assert all(answer.answer for answer in model.ask(video, questions, guess=True))

    random, dark = np.random.default_rng(0), tmp_path / "dark.mp4"
    film(dark, [Image.new("RGB", (64, 64), "navy")] * 3, 1, np.zeros((3, 16000)), random)
    assert "unlike" in model.ask(dark, asked.question).reason


def test_the_card_says_whether_an_annotator_runs_and_cannot_start_one(workspace, tmp_path):
    folder = workspace / "artifacts/answer_model"
    card = json.loads((folder / "model.json").read_text())
    assert card["annotator"]["backend"] == "zero_shot"
    card["annotator"] |= {"backend": "server", "server_command": f"touch {tmp_path / 'ran'}"}
    (folder / "model.json").write_text(json.dumps(card))
    assert "server annotator" in ask(workspace, VIDEO, "Is there a drum sound?", ok=False).said
    for name in ("dvc.yaml", "params.yaml"):  # Nor by coming with a workspace of its own.
        shutil.copy(workspace / name, folder)
    set_params(folder, {f"annotate.{key}": value for key, value in card["annotator"].items()})
    arguments = workspace / VIDEO, "Is there a drum sound?", "--model", "."
    assert "server annotator" in ask(folder, *arguments, ok=False).said
    assert not (tmp_path / "ran").exists()

    set_params(workspace, {"train_answer.network": "shrike"})
    run_stages(workspace, "train_answer")
    assert read_answer_card(folder).annotator is None


def test_predict_answers_a_file_without_answers_as_evaluation_does(workspace, tmp_path):
    asked = read_questions(workspace / "data/questions/test.json")
    lines = [f'{q.video_id},"{q.question}"' for q in asked] + ["absent,Is there a drum?"]
    (tmp_path / "asked.csv").write_text("\n".join(["video,question", *lines]))

    def predict(*options):
        files = ("asked.csv", "--videos", workspace / "data/videos", "--output", "out.jsonl")
        run(
            "shrike",
            "predict",
            *(tmp_path / f if "." in str(f) else f for f in files),
            *options,
            cwd=workspace,
        )
        return [*map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())]

    *given, lacking = predict()
    evaluated = (workspace / "artifacts/evaluation/predictions/test.jsonl").read_text().splitlines()
    assert [row["answer"] for row in given] == [json.loads(line)["answer"] for line in evaluated]
    assert (lacking["answer"], "no video 'absent'" in lacking["reason"]) == (None, True)
    assert sum(row["answer"] is not None for row in predict("--graphs")) > len(asked) / 2


def test_the_calibration_error_is_the_weighted_gap():
    answers = [(0.95, True)] * 3 + [(0.95, False)] + [(0.5, True), (0.5, False)] * 2
    assert reliability(answers) == [(50, 50, 4), (95, 75, 4)]
    assert calibration_error(reliability(answers)) == 10
