import pytest

from tests.workspaces import outputs, run_stages, set_params


@pytest.mark.parametrize("precision", ["fp32", "bf16"])
def test_features_depend_neither_on_the_workers_nor_on_the_other_videos(
    workspace, tmp_path, monkeypatch, precision
):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    set_params(workspace, {"features.precision": precision, "run.workers": 2})
    run_stages(workspace, "extract")
    expected = outputs(workspace, "features")

    monkeypatch.setenv("SHRIKE_CACHE", str(tmp_path / "another cache"))
    (workspace / "data/videos/generated_00000.mp4").unlink()
    del expected["artifacts/features/generated_00000.safetensors"]
    set_params(workspace, {"run.workers": 1})
    run_stages(workspace, "clip", "extract")
    assert outputs(workspace, "features") == expected
