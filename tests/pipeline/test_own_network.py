"""A user's network in SHRIKE's place."""

import json
import shutil
import sys
from dataclasses import replace
from unittest.mock import Mock

import pytest
import torch

import shrike_avqa as shrike
from shrike_avqa.models.own import OwnNetwork
from shrike_avqa.pipeline.workspace.settings import TEMPLATE
from tests.models import networks
from tests.workspaces import copy_workspace, outputs, repro, run, run_stages, set_params

VIDEO = "data/videos/generated_00001.mp4"
OWN = {"train_answer.network": "my_nets:MyNet", "train_answer.arguments": {"width": 8}}
SAYS_SO = "\nimport pathlib; pathlib.Path('imported').touch()\n"


@pytest.fixture(autouse=True)
def forget_users_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])
    yield
    sys.modules.pop("my_nets", None)


def adopt(root, addition="", **changes):
    (root / "my_nets.py").write_text((TEMPLATE / "examples/my_nets.py").read_text() + addition)
    set_params(root, OWN | {key.replace("__", "."): value for key, value in changes.items()})
    return root


@pytest.fixture(scope="module")
def trained(finished, tmp_path_factory):
    root = adopt(copy_workspace(finished, tmp_path_factory.mktemp("own") / "w"), SAYS_SO)
    assert repro(root)[0] == ["train_answer", "evaluate", "report"]
    return root


@pytest.mark.xdist_group("own")
def test_it_is_evaluated_reported_and_asked(trained, tmp_path):
    assert any((trained / "artifacts/curves/train_answer").rglob("accuracy.tsv"))
    report = trained / "artifacts/report"
    assert "my_nets:MyNet" in (report / "index.html").read_text()
    assert "no windows over time" in (report / "answers.html").read_text()

    lines = (trained / "artifacts/evaluation/predictions/test.jsonl").read_text().splitlines()
    row = next(row for row in map(json.loads, lines) if row["video_id"] in VIDEO)
    page = tmp_path / "why.html"
    done = run("shrike", "ask", VIDEO, row["question"], "--json", "--explain", page, cwd=trained)
    assert json.loads(done.stdout)[0]["confidence"] == pytest.approx(row["confidence"], abs=0.02)
    assert "no windows over time" in page.read_text()


@pytest.mark.xdist_group("own")
def test_someone_elses_model_imports_nothing_until_the_user_says_so(trained, tmp_path, monkeypatch):
    """Even with its code beside it, and files that make its folder look like a workspace."""
    model = copy_workspace(trained / "artifacts/answer_model", tmp_path / "model")
    for name in ("my_nets.py", "dvc.yaml", "params.yaml"):
        shutil.copy(trained / name, model)
    command = ("shrike", "ask", trained / VIDEO, "Is it?", "--model", ".")
    assert "--network" in run(*command, cwd=model, ok=False).said
    monkeypatch.chdir(tmp_path)
    with pytest.raises(shrike.InputError, match="network="):
        shrike.load_model(model)
    assert not [*tmp_path.rglob("imported")]

    run(*command, "--network", "my_nets:MyNet", cwd=model)
    assert (model / "imported").exists()


@pytest.mark.xdist_group("own")
def test_an_edit_trains_again_and_the_old_weights_are_not_used_with_it(trained, tmp_path):
    root = copy_workspace(trained, tmp_path / "w")
    code = root / "my_nets.py"
    code.write_text(code.read_text().replace("query * found", "query - found"))
    assert "has changed" in run("shrike", "ask", VIDEO, "Is it?", cwd=root, ok=False).said
    assert repro(root, "train_answer")[0] == ["train_answer"]
    weights = "artifacts/answer_model/answerer.safetensors"
    assert (root / weights).read_bytes() != (trained / weights).read_bytes()


def test_it_resumes_to_the_same_weights_even_with_tied_ones(
    workspace, tmp_path, monkeypatch, capfd
):
    tied = """
class Tied(MyNet):
    def __init__(self, sizes, width):
        super().__init__(sizes, width)
        self.twin = self.question
"""
    adopt(workspace, tied, train_answer__network="my_nets:Tied", train_answer__epochs=3)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("dvclive.live.Live.next_step", Mock(side_effect=KeyboardInterrupt))
        run_stages(workspace, "train_answer")
    run_stages(workspace, "train_answer")
    assert "going on from step" in capfd.readouterr().err
    resumed = outputs(workspace, "answer_model")
    monkeypatch.setenv("SHRIKE_CACHE", str(tmp_path / "another cache"))
    run_stages(workspace, "train_answer")
    assert outputs(workspace, "answer_model") == resumed


@pytest.mark.system
def test_its_other_files_count_once_they_are_deps_and_force_always_trains(workspace):
    """It also has BatchNorm, a last batch of one, and an import inside a method."""
    scaled = """
class Scaled(MyNet):
    def __init__(self, sizes, width):
        import blocks
        super().__init__(sizes, width)
        self.norm, self.scale = blocks.Norm(sizes.answers), float(open("scale.txt").read())

    def forward(self, *inputs):
        return self.scale * self.norm(super().forward(*inputs))
"""
    questions = len(json.loads((workspace / "data/questions/train.json").read_text()))
    adopt(
        workspace,
        scaled,
        train_answer__network="my_nets:Scaled",
        train_answer__batch_size=questions - 1,
    )
    (workspace / "blocks.py").write_text("from torch.nn import BatchNorm1d as Norm")
    weights, graph = set(), workspace / "dvc.yaml"

    def train(scale, *options):
        (workspace / "scale.txt").write_text(scale)
        repro(workspace, *options, "train_answer")
        weights.add((workspace / "artifacts/answer_model/answerer.safetensors").read_bytes())

    train("1")
    train("2", "--force", "--single-item")
    last = "    params: [model, train_answer,"
    graph.write_text(graph.read_text().replace(last, f"      - scale.txt\n{last}"))
    train("3")
    train("4")
    assert len(weights) == 4


def test_a_control_hides_the_sound_from_it():
    class Listener(torch.nn.Module):
        def forward(self, videos, questions, triplets):
            return videos.audio.abs().sum((1, 2))[:, None]

    videos, questions = networks.videos([3]), networks.questions([2])
    heard = [
        OwnNetwork(Listener(), replace(networks.MODEL, sound=sound), 1)(videos, questions, None)
        for sound in (True, False)
    ]
    assert [bool(answers.logits) for answers in heard] == [True, False]


@pytest.mark.parametrize(
    ("addition", "changes", "message"),
    [
        ("", {"network": "my_nets.MyNet"}, "as my_nets:MyNet"),
        ("", {"network": "absent:MyNet"}, "no module absent"),
        ("", {"network": "my_nets:Sizes"}, "no torch.nn.Module called Sizes"),
        ("", {"arguments": {"widht": 8}}, "widht"),
        ("", {"network": "shrike"}, "ours take none"),
        ("MyNet.forward = lambda self, videos, *_: videos.loudness", {}, r"logits \[B, answers\]"),
    ],
)
def test_a_mistake_is_named(workspace, addition, changes, message):
    with pytest.raises(shrike.InputError, match=message):
        adopt(workspace, addition, **{f"train_answer__{k}": v for k, v in changes.items()})
        run_stages(workspace, "train_answer")


@pytest.mark.system
def test_it_is_studied(workspace):
    adopt(workspace)
    run("shrike", "study", "table3", "--seeds", 1, cwd=workspace)
    result = json.loads((workspace / "studies/table3/results.json").read_text())
    assert "my_nets:MyNet" in result["title"]
    assert [(line["label"], line["paper"]) for line in result["lines"]] == [
        ("No graph", None),
        ("Graph", None),
    ]
    assert "parts of SHRIKE" in run("shrike", "study", "figure5", cwd=workspace, ok=False).said
