"""Every study, in small, on generated data."""

import json
import os
import shutil
import signal
import subprocess

import h5py
import pytest

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.ave import read_ave
from shrike_avqa.pipeline.study.catalogue import Choices, find_study
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.settings import load_settings
from tests.annotation.stand_ins import build_tiny_thinker
from tests.workspaces import make_workspace, run, wait_until

SPLITS = {"train": [3, 4, 5, 6, 7, 8], "val": [2], "test": [0, 1]}


def write_ave(folder):
    rows = [
        f"{'Church bell' if n % 2 else 'Bark'}&generated_{n % 8:05}&good&{n % 3}&5"
        for n in range(9)
    ]
    (folder / "Annotations.txt").write_text("\n".join(rows) + "\n")
    for split, order in SPLITS.items():
        with h5py.File(folder / f"{split}_order.h5", "w") as file:
            file["order"] = order


@pytest.fixture(scope="module")
def lab(tmp_path_factory, tiny_clip, environment):
    root = make_workspace(
        tmp_path_factory.mktemp("studies") / "w",
        tiny_clip,
        changes={"clip.segments": 2, "clip.max_rejected": 1},
    )
    questions = root / "data/questions"
    write_ave(questions)
    # The random CLIP sees one scene in every video, which shuffling would not change.
    shutil.copytree(root / "data/truth", root / "corrections", dirs_exist_ok=True)
    for split in ("train", "test"):
        shutil.copy(questions / f"{split}.json", questions / f"{split}_bias.json")
        halved = json.loads((questions / f"{split}.json").read_text())[::2]
        (questions / f"{split}_balance.json").write_text(json.dumps(halved))
    return root


def study(root, name, *options):
    params = (root / "params.yaml").read_text()
    said = run("shrike", "study", name, *options, cwd=root).said
    assert "on generated videos" in said
    assert (root / "params.yaml").read_text() == params
    assert (root / f"studies/{name}/plot.png").read_bytes().startswith(b"\x89PNG")
    return json.loads((root / f"studies/{name}/results.json").read_text())["lines"]


@pytest.mark.system
@pytest.mark.xdist_group("studies")
@pytest.mark.parametrize(
    ("name", "options", "paper"),
    [
        ("table3", [], [76.43, 77.33, 77.56, None, 78.14]),
        ("controls", [], [78.14, None, None, None, None]),
        ("figure6", ["--value", 8, "--value", 10], [77.69, 78.14]),
        ("plus", [], [78.14, None]),
        ("table7", [], [78.14, 76.36]),
        ("table2", [], [77.33, 74.44, 76.97, 76.45]),
        ("ave", [], [None, 78.61]),
    ],
)
def test_a_study_runs_end_to_end(lab, name, options, paper):
    lines = study(lab, name, "--seeds", 1, *options)
    assert [line["paper"] for line in lines] == paper
    workspace = Workspace.open(lab)
    values = [value for value in options if isinstance(value, int)]
    variants = {v.label: v for v in find_study(name, Choices(values), workspace).variants}
    kept = {run: load_settings(run / "params.yaml") for run in (lab / "studies/runs").iterdir()}
    answers = set()
    for line in lines:  # Each figure is that of a run with the variant's own settings.
        variant, split = variants[line["label"]], line["split"]
        wanted = load_settings(lab / "params.yaml", variant.changes)
        (found,) = [
            r for r in kept if kept[r] == wanted and (r / "predictions").exists() == (name != "ave")
        ]
        assert line["accuracy"]["All"] == [
            json.loads((found / "metrics.json").read_text())[split]["accuracy"]
        ]
        if name != "ave":
            text = (found / f"predictions/{split}.jsonl").read_text()
            truth = json.loads(
                (lab / f"data/questions/{wanted.data.tests[split]}.json").read_text()
            )
            pairs = zip(map(json.loads, text.splitlines()), truth, strict=True)
            right = sum(given["answer"] == asked["anser"] for given, asked in pairs)
            assert line["accuracy"]["All"] == [round(100 * right / len(truth), 2)]
            answers.add(text)
    assert name == "ave" or len(answers) == len(lines)  # No two variants are the same model.


@pytest.mark.system
@pytest.mark.xdist_group("studies")
def test_annotators_are_compared_on_a_subset_and_asked_directly(lab, tmp_path):
    thinker = build_tiny_thinker(tmp_path / "thinker")
    other = json.dumps({"backend": "transformers", "model": str(thinker), "max_triplets": 2})
    lines = study(lab, "table4", "--seeds", 1, "--subset", 7, "--annotator", other)
    assert [line["label"].split()[-1] for line in lines] == [
        "(zero_shot)",
        "(transformers)",
        "videos",
    ]
    assert len(list((lab / "studies/workspace/data/subset/videos").iterdir())) == 7


@pytest.mark.system
@pytest.mark.xdist_group("studies")
def test_annotators_are_compared_with_no_training(lab):
    options = "--untrained", "--subset", 7, "--annotator", "{sound: false}"
    hearing, deaf = study(lab, "table4", *options)
    assert (hearing["split"], len(hearing["accuracy"]["All"])) == ("train and val", 1)
    assert hearing["accuracy"]["Visual"] != [0]
    assert hearing["accuracy"]["Audio-Visual"] != deaf["accuracy"]["Audio-Visual"]
    assert hearing["label"] != deaf["label"]
    assert "train_graph" not in (lab / "studies/last-run.log").read_text()


@pytest.mark.system
@pytest.mark.xdist_group("studies")
def test_a_killed_study_goes_on_where_it_was(lab):
    arguments, runs = ["--seeds", "2", "--value", "2"], lab / "studies/runs"
    before = set(runs.glob("*"))
    killed = subprocess.Popen(
        ["shrike", "study", "figure5", *arguments], cwd=lab, start_new_session=True
    )
    log = lab / "studies/last-run.log"
    wait_until(lambda: {p for p in runs.glob("*") if not p.suffix} - before)
    (first,) = set(runs.glob("*")) - before
    made = first.stat().st_mtime_ns
    wait_until(
        lambda: "run train_graph" in (text := log.read_text()) and "run evaluate" not in text
    )
    os.killpg(killed.pid, signal.SIGKILL)
    killed.wait()

    (line,) = study(lab, "figure5", *arguments)

    assert len(line["accuracy"]["All"]) == 2
    assert first.stat().st_mtime_ns == made
    assert (
        first.name
        in run("dvc", "exp", "list", "--all-commits", cwd=lab / "studies/workspace").stdout
    )


def test_ave_is_read_by_row_number_since_its_ids_repeat(tmp_path):
    write_ave(tmp_path)
    splits = read_ave(tmp_path)
    assert splits["train"][-1] == ("generated_00000", "Bark", 2, 5)
    assert splits["test"][0] == ("generated_00000", "Bark", 0, 5)
    (tmp_path / "Annotations.txt").write_text("Bark&a&good&0&5\nBark&b&good&0")
    with pytest.raises(InputError, match="line 2"):
        read_ave(tmp_path)
