import re

import pytest
from ruamel.yaml import YAML

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.workspace.code import PACKAGE
from shrike_avqa.pipeline.workspace.create import create_workspace
from shrike_avqa.pipeline.workspace.settings import (
    TEMPLATE,
    load_settings,
    parse_assignments,
    preset_changes,
)
from shrike_avqa.pipeline.workspace.upgrade import add_new_settings
from tests.workspaces import default_settings, run

PARAMS = (TEMPLATE / "params.yaml").read_text()


def load(tmp_path, text):
    (tmp_path / "params.yaml").write_bytes(text.encode())
    return load_settings(tmp_path / "params.yaml")


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + PARAMS.replace("\n", "\r\n"),
        PARAMS.replace("1.0e-4", "1e-4").replace("sound: true", "sound: yes"),
        PARAMS.replace("steps: 60", 'steps: "60"').replace("backend: minicpm", "backend: MiniCPM"),
        "clip: {steps: 60}\nmodel:\n",
    ],
    ids=["windows", "spellings", "quotes and case", "left out"],
)
def test_files_as_people_save_them(tmp_path, text):
    assert load(tmp_path, text) == default_settings()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("top_k:", "topk:", "train_answer.topk is not a setting. Did you mean train_answer.top_k"),
        ("max_rejected:", "max_reject:", "Did you mean clip.max_rejected"),
        ("\nfeatures:", "\nfeature:", r"Did you mean features\?"),
        ("backend: minicpm", "backend: zeroshot", "annotate.backend.*Did you mean zero_shot"),
        ("heads: 8", "heads: 7", r"model: width \(512\) must be a multiple of heads"),
        ("epochs: 15", "epochs: 0", "train_answer: epochs must be above zero"),
        ("device: auto", "device: gpu", "run.device"),
        ("test: avqa-test", "../up: avqa-test", "data.tests"),
        ("  width: 512", "  width: 512\n  width: 3", "not valid YAML"),
    ],
)
def test_a_mistake_is_named(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, PARAMS.replace(old, new))


@pytest.mark.parametrize("presets", [["paper"], ["laptop"], ["demo"], ["demo", "plus"]])
def test_a_preset_changes_only_what_it_lists_and_keeps_the_comments(tmp_path, presets):
    changes = preset_changes(presets)
    workspace = create_workspace(tmp_path, changes)
    assert workspace.settings == load_settings(TEMPLATE / "params.yaml", changes)
    assert (tmp_path / "params.yaml").read_text().count("#") == PARAMS.count("#")


def test_plus_is_refused_on_imported_features():
    with pytest.raises(InputError, match="no token geometry"):
        default_settings(features__imported=True, model__loudness=True)


def test_assignments_are_read_as_yaml():
    changes = parse_assignments(["a.b=1e-3", "c.d=[x, y]", "e.f=null", "g.h=a=b"])
    assert changes == {"a.b": 1e-3, "c.d": ["x", "y"], "e.f": None, "g.h": "a=b"}


def test_init_needs_no_git_identity_and_overwrites_nothing(tmp_path):
    (tmp_path / "my videos").mkdir()
    home = {"HOME": str(tmp_path), "XDG_CONFIG_HOME": str(tmp_path)}
    run(
        "shrike", "init", "w", "--preset", "laptop", "--videos", "my videos", cwd=tmp_path, env=home
    )
    assert load_settings(tmp_path / "w/params.yaml").data.videos == str(tmp_path / "my videos")
    assert (tmp_path / "w/.git/HEAD").exists()
    assert (
        "already has"
        in run("shrike", "init", "w", "--preset", "paper", cwd=tmp_path, ok=False).said
    )

    mistyped = run("shrike", "init", "v", "--set", "learning_rate=1", cwd=tmp_path, ok=False)
    assert ".learning_rate?" in mistyped.said
    assert not (tmp_path / "v").exists()


def test_dvc_yaml_agrees_with_the_code():
    yaml = YAML(typ="safe")
    stages = yaml.load(TEMPLATE / "dvc.yaml")["stages"]
    stages |= yaml.load(PACKAGE / "pipeline/study/stages.yaml")
    modules = {path.stem for path in (PACKAGE / "pipeline/stages").glob("*.py")}
    assert set(stages) == modules - {"__init__", "runner"}
    tracked = {name for stage in stages.values() for name in stage.get("params", ())}
    assert not any(name.startswith("run") for name in tracked)
    for name, stage in stages.items():
        assert name == "stamp" or f"artifacts/stamps/{name}.json" in stage["deps"]


@pytest.mark.parametrize("left_out", [r"  \w+: [^ ].*#.*\n", r"(?s)\nrun:.*"])
def test_whatever_settings_are_new_are_written_out_with_their_defaults(tmp_path, left_out):
    mine = "# Mine.\n" + re.sub(left_out, "", PARAMS.replace("epochs: 15", "epochs: 3"))
    settings = load(tmp_path, mine)
    add_new_settings(tmp_path / "params.yaml")
    text = (tmp_path / "params.yaml").read_text()
    assert text.startswith("# Mine.") and "# a Dask scheduler's address" in text
    assert YAML(typ="safe").load(text) == settings.model_dump(mode="json")
