"""Workspaces that release 0.1.0 makes, with that release's own code, taken from git."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
from ruamel.yaml import YAML

from shrike_avqa.features.stored import read_features
from shrike_avqa.pipeline.tasks.annotate import AnnotateTask
from shrike_avqa.pipeline.workspace.code import PACKAGE
from shrike_avqa.pipeline.workspace.create import complete_workspace
from shrike_avqa.pipeline.workspace.settings import TEMPLATE
from tests.features.video.fixtures import write_video
from tests.workspaces import TINY_NETWORK, default_settings, outputs, repro, run, stale

pytestmark = [pytest.mark.system, pytest.mark.xdist_group("upgrade")]

RELEASE = "21c4d5e"
ASK = ("shrike", "ask", "data/videos/generated_00001.mp4", "Is there a drum sound?", "--json")
OWN_STAGE = """  count:  # my own stage
    cmd: ls artifacts/clips > count.txt
    deps: [artifacts/clips]
    outs: [count.txt]

plots:"""


@pytest.fixture(scope="module")
def released(tmp_path_factory, tiny_clip, environment):
    """A folder with the release's code, a finished workspace, its cache, and an answer."""
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=TEMPLATE, capture_output=True)
    if archive.returncode:
        pytest.skip("needs the repository's history")
    (code := folder / "code").mkdir()
    subprocess.run(["tar", "x"], input=archive.stdout, cwd=code, check=True)
    (code / "shrike").write_text(f"#!{sys.executable}\nfrom pipeline.cli.main import main; main()")
    (code / "shrike").chmod(0o755)
    env = {"PATH": f"{code}:{os.environ['PATH']}", "PYTHONPATH": str(code)}
    env["SHRIKE_CACHE"] = str(folder / "cache")

    changes = {"features.vision": tiny_clip, "annotate.model": tiny_clip, "clip.segments": 4}
    options = [f"--set={key}={value}" for key, value in (changes | TINY_NETWORK).items()]
    run("shrike", "init", "w", "--preset=demo", "--demo-videos=8", *options, cwd=folder, env=env)
    for name, old, new in (
        ("params.yaml", "top_k: 10 ", "top_k: 7  # my own note"),
        ("dvc.yaml", "plots:", OWN_STAGE),
    ):
        (folder / "w" / name).write_text((folder / "w" / name).read_text().replace(old, new))
    repro(folder / "w", env=env)
    (folder / "answer.json").write_text(run(*ASK, cwd=folder / "w", env=env).stdout)
    return folder


@pytest.fixture
def old(released, tmp_path, monkeypatch):
    monkeypatch.setenv("SHRIKE_CACHE", str(shutil.copytree(released / "cache", tmp_path / "cache")))
    return shutil.copytree(released / "w", tmp_path / "w", symlinks=True)


def nothing_was_made_again(said):
    """But by `zero_shot`, which is another annotator than the release's."""
    kept = re.findall(r"(?:clip|extract): 8 videos, (\d) from the work cache", said)
    return kept == ["8"] * 2


def test_after_a_new_wheel_ask_answers_as_before_and_repro_keeps_all(old, released):
    for link in (old / ".shrike/code").glob("*/"):  # The release's packages are gone.
        link.unlink()
        link.symlink_to("gone")
    lines = (old / "params.yaml").read_text().splitlines()
    made = outputs(old, "features")

    (now,), (then,) = map(
        json.loads, (run(*ASK, cwd=old).stdout, (released / "answer.json").read_text())
    )
    assert now["runners_up"] == then["runners_up"]
    assert nothing_was_made_again(repro(old)[1])

    assert outputs(old, "features") == made
    added = [line for line in (old / "params.yaml").read_text().splitlines() if line not in lines]
    assert set(lines) <= set((old / "params.yaml").read_text().splitlines())
    assert [line.split()[0] for line in added] == [
        "detector:",
        "steps:",
        "network:",
        "arguments:",
        "together:",
    ]
    assert all(line in (old / "dvc.yaml").read_text() for line in OWN_STAGE.splitlines())
    stages = YAML(typ="safe").load(old / "dvc.yaml")["stages"]
    for name, stage in YAML(typ="safe").load(TEMPLATE / "dvc.yaml")["stages"].items():
        for part in ("deps", "params", "outs"):
            assert sorted(stages[name].get(part, ())) == sorted(stage.get(part, ()))
    assert "shrike_avqa.pipeline" in (old / "prefect.yaml").read_text()
    assert not (old / ".shrike/code").exists()
    assert (repro(old)[0], stale(old)) == ([], set())


def test_in_a_checkout_the_old_graph_runs_through_even_with_a_pruned_cache(old, tmp_path):
    shutil.rmtree(tmp_path / "cache")
    for link in (old / ".shrike/code").glob("*/"):  # as after `git pull`
        link.unlink()
        link.symlink_to(PACKAGE / link.name)
    assert nothing_was_made_again(repro(old)[1])
    said = repro(old)[1]
    assert nothing_was_made_again(said)
    assert said.count("has this very training, finished") == 2


@pytest.mark.parametrize("backend", ["minicpm", "transformers", "server"])
def test_a_language_models_replies_keep_their_keys(released, backend):
    program = (
        "from annotation.backends.registry import identity; import json, pathlib; "
        "from pipeline.settings import load_settings; "
        f"changes = {{'annotate.backend': '{backend}'}}; "
        "print(json.dumps(identity(load_settings(pathlib.Path('params.yaml'), changes).annotate)))"
    )
    then = json.loads(run(sys.executable, "-c", program, cwd=released / "code").stdout)
    settings = default_settings(annotate__backend=backend)
    assert AnnotateTask(run=settings.run, settings=settings.annotate).asked() == then


def test_a_clone_of_it_runs(old):
    shutil.rmtree(old / ".shrike")
    assert nothing_was_made_again(repro(old, "annotate", "extract")[1])


def test_a_new_workspace_takes_the_releases_cache(old, tmp_path):
    (new := tmp_path / "new").mkdir()
    shutil.copy(old / "params.yaml", new)
    shutil.copytree(old / "data", new / "data")
    complete_workspace(new)
    assert nothing_was_made_again(repro(new, "annotate", "extract")[1])


def test_only_what_the_release_misread_is_made_again(released, tiny_clip, tmp_path, empty_cache):
    code = released / "code"
    env = {"PATH": f"{code}:{os.environ['PATH']}", "PYTHONPATH": str(code)}
    options = [f"--set={key}={tiny_clip}" for key in ("features.vision", "annotate.model")]
    run("shrike", "init", "w", "--preset=laptop", *options, cwd=tmp_path, env=env)
    root, plain = tmp_path / "w", write_video(tmp_path / "w/data/videos/plain.mp4")
    inverted = ("-c:v", "copy", "-af", "pan=stereo|c0=c0|c1=-1*c0", plain.with_stem("antiphase"))
    run("ffmpeg", "-i", plain, *inverted, cwd=root)

    def loudest():
        return read_features(root / "artifacts/features/antiphase.safetensors").loudness.max()

    repro(root, "annotate", "extract", env=env)
    assert loudest() < -60
    run("shrike", "init", ".", cwd=root)
    assert repro(root, "extract")[1].count("1 from the work cache, 1 new") == 2
    assert loudest() > -30
