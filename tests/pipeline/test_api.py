"""The Python API, as its page shows it."""

import json
import re
import shutil
import sys

import pytest
import torch

import shrike_avqa as shrike
from shrike_avqa.pipeline.scoring.readings import consult_graphs
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.settings import TEMPLATE
from tests.workspaces import run, tiny_annotator

VIDEO = "generated_00001"
WATCHING = """
import gc, logging, os, random, signal, sys
import torch

def state():
    return (
        dict(os.environ), os.getcwd(), [*sys.path], gc.get_threshold(), [*logging.root.handlers],
        signal.getsignal(signal.SIGINT), torch.get_rng_state().tolist(), torch.is_grad_enabled(),
        torch.get_num_threads(), [name for name, module in sys.modules.items() if module is None],
        random.getstate(),
    )

before = state()
import shrike_avqa as shrike
shrike.load_model("workspace/artifacts/answer_model").ask(sys.argv[1], "Is it?")
shrike.annotate(sys.argv[1], {"annotate.model": sys.argv[2], "annotate.detector": sys.argv[3]})
shrike.open_workspace("workspace").dataset("train", triplets=True)[0]
assert state() == before, [pair for pair in zip(before, state()) if pair[0] != pair[1]]
"""


@pytest.mark.system
def test_the_manuals_examples_run_beside_a_projects_own_models(workspace, tmp_path):
    band = workspace.rename(tmp_path / "band")
    shutil.copy(band / f"data/videos/{VIDEO}.mp4", tmp_path / "duet.mp4")
    shutil.copy(TEMPLATE / "examples/my_nets.py", tmp_path)
    for name in ("models", "features", "pipeline", "annotation"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "__init__.py").write_text("raise SystemExit('The wrong package.')")
    blocks = re.findall(
        r"```python\n(.*?)```", (TEMPLATE / "docs/python.md").read_text(), re.DOTALL
    )
    assert len(blocks) >= 4
    (tmp_path / "script.py").write_text("".join(blocks))
    run(sys.executable, "script.py", cwd=tmp_path)


def test_importing_is_light_and_every_name_is_there(tmp_path):
    program = "import sys, shrike_avqa as s; s.open_workspace, s.score; print(*sys.modules)"
    assert not {"torch", "numpy"} & {
        *run(sys.executable, "-c", program, cwd=tmp_path).stdout.split()
    }
    assert [getattr(shrike, name).__name__ for name in shrike.__all__] == shrike.__all__


def test_calls_print_nothing_and_leave_the_process_as_it_was(workspace, tiny_clip, tmp_path):
    video, env = workspace / f"data/videos/{VIDEO}.mp4", {"SHRIKE_CACHE": str(tmp_path / "new")}
    models = tiny_annotator(tiny_clip).values()
    assert run(sys.executable, "-c", WATCHING, video, *models, cwd=tmp_path, env=env).said == ""


def test_one_video_gets_what_the_stages_give_it(finished, tiny_clip, empty_cache, monkeypatch):
    video, band = finished / f"data/videos/{VIDEO}.mp4", shrike.open_workspace(finished)
    assert shrike.annotate(video, tiny_annotator(tiny_clip)) == band.graphs(VIDEO)
    lines = (finished / "artifacts/evaluation/predictions/test.jsonl").read_text().splitlines()
    row = next(row for row in map(json.loads, lines) if row["video_id"] == VIDEO)
    monkeypatch.chdir(finished)
    answer = shrike.ask(video, row["question"])
    assert (answer.answer, answer.reason, len(answer.runners_up)) == (row["answer"], None, 3)
    assert answer.confidence == pytest.approx(row["confidence"], abs=0.02)


def test_a_loader_gives_the_batches_that_evaluation_saw(finished):
    band = shrike.open_workspace(finished)
    test, model = (
        band.dataset("test", triplets=True),
        shrike.load_model(finished / "artifacts/answer_model"),
    )
    assert (test.sizes, test.answers) == (model.card.sizes, model.card.answers)
    loader = torch.utils.data.DataLoader(
        test, 64, collate_fn=shrike.collate, num_workers=1, multiprocessing_context="spawn"
    )
    (batch,) = loader
    with torch.no_grad():
        probabilities = model.trained.answerer(*batch[:3]).logits.softmax(-1)
    found = consult_graphs(Workspace.open(finished), test.questions)
    confidences = model.trained.judge.weigh(probabilities, found).amax(-1)
    lines = (finished / "artifacts/evaluation/predictions/test.jsonl").read_text().splitlines()
    expected = [json.loads(line)["confidence"] for line in lines]
    assert confidences.tolist() == pytest.approx(expected, abs=0.02)
    for question, number in zip(test.questions, batch.answers.tolist(), strict=True):
        assert number == (
            test.answers.index(question.answer) if question.answer in test.answers else -100
        )
    visual = band.features(test.questions[0].video_id).visual
    assert batch.videos.visual[0][batch.videos.mask[0]].tolist() == visual.tolist()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda root: shrike.open_workspace(root / "absent"), "no folder"),
        (lambda root: shrike.open_workspace(root.parent), "no workspace"),
        (lambda root: shrike.open_workspace(root).graphs("absent"), "no video 'absent'"),
        (lambda root: shrike.open_workspace(root).features("../clips/manifest"), "no video"),
        (lambda root: shrike.open_workspace(root).dataset("tset"), "Choose from train"),
        (lambda root: shrike.load_model(root), "no trained model"),
        (lambda root: shrike.load_model(root / "artifacts/answer_model", device="gpu"), "device"),
        (lambda root: shrike.ask("absent.mp4", "Is it?"), "absent.mp4"),
        (lambda root: shrike.load_model(), "model"),
        (
            lambda root: shrike.ask("absent.mp4", "Is it?", model=root / "artifacts/answer_model"),
            "absent.mp4",
        ),
        (
            lambda root: shrike.ask("absent.mp4", " ", model=root / "artifacts/answer_model"),
            "characters",
        ),
        (lambda root: shrike.annotate(root / "params.yaml"), "cannot be used"),
        (lambda root: shrike.open_workspace(root).graphs(0), "no video '0'"),
        (lambda root: shrike.load_model(root, network=torch.nn.ReLU()), "class"),
        (lambda root: shrike.annotate(root), "cannot be used"),
        (lambda root: shrike.annotate("a.mp4", {"annotate.instrument": []}), "Did you mean"),
        (lambda root: shrike.score("absent.json", "absent.jsonl"), "no file absent.json"),
    ],
)
def test_a_mistake_raises_input_error(finished, tmp_path, monkeypatch, call, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(shrike.InputError, match=message):
        call(finished)
