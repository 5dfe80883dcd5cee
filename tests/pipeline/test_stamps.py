"""What a stage depends on is worked out: from its imports, and from the files that it reads."""

import json
import os
import re
import sys

import pytest

from shrike_avqa.pipeline.stages.stamp import stamp_of
from shrike_avqa.pipeline.workspace.code import PACKAGE, source_files
from shrike_avqa.pipeline.workspace.paths import Workspace
from tests.features.video.fixtures import write_video
from tests.workspaces import build_tiny_clip, outputs, repro, run, run_stages, set_params


def stamps(root):
    workspace = Workspace.open(root)
    return {stage: stamp_of(workspace, stage) for stage in workspace.stages if stage != "stamp"}


def touched(root, change):
    before = stamps(root)
    change()
    return {stage for stage, stamp in stamps(root).items() if stamp != before[stage]}


@pytest.mark.parametrize("stage", ["clip", "annotate", "extract", "train_answer", "report"])
def test_every_module_that_python_imports_for_a_stage_is_in_its_stamp(stage, tmp_path):
    module = f"shrike_avqa.pipeline.stages.{stage}"
    done = run(sys.executable, "-c", f"import sys, {module}; print(*sys.modules)", cwd=tmp_path)
    imported = {name for name in done.stdout.split() if name.startswith("shrike_avqa")}
    assert module in imported
    assert imported <= source_files(module).keys()


def test_a_stamp_has_what_workers_import_and_nothing_of_other_stages():
    def files(stage):
        found = source_files(f"shrike_avqa.pipeline.stages.{stage}").values()
        return {str(path.relative_to(PACKAGE)) for path in found}

    assert {"features/loudness.py", "features/video/stored.py"} <= files("annotate") & files(
        "extract"
    )
    assert "pipeline/report/static/graph.js" in files("report")
    assert "models/experts.py" not in files("clip") | files("annotate") | files("extract")
    assert "annotation/backends/zero_shot.py" not in files("extract") | files("train_answer")


def test_imports_of_every_form_are_followed_within_a_users_folder(tmp_path):
    sources = {
        "nets/__init__.py": "",
        "nets/main.py": "import torch, top\nfrom . import a\ndef f():\n from .b import name",
        "nets/a.py": "try:\n import bare.c\nexcept ImportError:\n pass",
        "nets/b.py": "this is not Python",
        "nets/unused.py": "",
        "bare/c.py": "",
        "top.py": "import nets.main\nfrom whole import *",
        "whole/__init__.py": "__all__ = ['d']",
        "whole/d.py": "",
    }
    for name, text in sources.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    found = source_files("nets.main", [tmp_path])
    used = {tmp_path / name for name in sources} - {tmp_path / "nets/unused.py"}
    assert set(found.values()) == used


def test_weights_that_are_replaced_in_place_are_noticed(workspace, tmp_path):
    clip, vggish = build_tiny_clip(workspace / "clip"), tmp_path / "vggish.pth"
    vggish.write_text("one")
    local = {"features.vision": "clip", "annotate.model": "clip"}
    set_params(workspace, local | {"features.vggish_weights": str(vggish)})
    assert "extract" in touched(workspace, lambda: vggish.write_text("two"))
    run_stages(workspace, "annotate", "extract")
    before = outputs(workspace, "annotations", "features")

    times = {path: path.stat().st_mtime_ns for path in clip.iterdir()}
    readers = {"annotate", "extract", "encode_questions"}
    assert touched(workspace, lambda: build_tiny_clip(clip, 1)) == readers
    for path, time in times.items():  # as `cp -p` leaves them
        os.utime(path, ns=(time, time))
    run_stages(workspace, "annotate", "extract")
    assert not before.items() & outputs(workspace, "annotations", "features").items()


def test_a_changed_default_is_noticed_where_params_yaml_leaves_it_out(workspace):
    params = workspace / "params.yaml"
    params.write_text(re.sub(r"  top_k:.*\n", "", params.read_text()))
    assert touched(workspace, lambda: set_params(workspace, {"train_answer.top_k": 10})) == set()
    assert touched(workspace, lambda: set_params(workspace, {"train_answer.top_k": 3})) == {
        "train_answer"
    }


def test_videos_in_linked_folders_and_other_repositories_are_noticed(tmp_path, empty_cache):
    run("shrike", "init", "w", "--set", "clip.max_rejected=0.5", cwd=tmp_path)
    root, videos = tmp_path / "w", tmp_path / "w/data/videos"
    for folder in (tmp_path / "far", videos / "set/.dvc"):
        folder.mkdir(parents=True)
    (videos / "set/.dvcignore").touch()
    (videos / "link").symlink_to(tmp_path / "far")
    (videos / "gone.mp4").symlink_to(tmp_path / "nothing")
    graph = (root / "dvc.yaml").read_text()
    for seconds, path in enumerate(("link/a.mp4", "link/a.mp4", "set/b.mp4"), 1):
        write_video(videos / path, seconds)
        said = repro(root, "clip")[1]
        assert "1 new" in said and "Rejected: 1 of" in said
    assert repro(root, "clip")[0] == []
    assert (root / "dvc.yaml").read_text() == graph


def test_other_segments_decode_and_encode_nothing(workspace, capfd):
    features = outputs(workspace, "features")
    set_params(workspace, {"clip.segments": 3})
    run_stages(workspace, "clip", "extract")
    assert capfd.readouterr().err.count("8 from the work cache, 0 new") == 2
    assert outputs(workspace, "features") == features
    run_stages(workspace, "annotate", "train_graph", "train_answer")
    assert "annotate: 8 videos, 8 from the work cache" in capfd.readouterr().err
    set_params(workspace, {"annotate.steps": "segments"})
    run_stages(workspace, "annotate")
    graphs = json.loads((workspace / "artifacts/annotations/generated_00004.json").read_text())
    assert len(graphs["segments"]) == 3


def test_without_scene_graphs_no_annotator_runs_and_known_graphs_stay(workspace):
    graphs = outputs(workspace, "annotations")
    set_params(workspace, {"model.scene_graph": False})
    run_stages(workspace, "annotate")
    assert outputs(workspace, "annotations") == graphs

    set_params(workspace, {"annotate.backend": "minicpm", "annotate.model": None})
    run_stages(workspace, "annotate", "train_graph", "train_answer", "evaluate", "report")
    assert outputs(workspace, "annotations") == {}
    assert "BAD" not in run("shrike", "check", cwd=workspace).said
