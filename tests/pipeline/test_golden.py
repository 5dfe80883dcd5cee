"""A per-video task whose output changes must raise its version, or the work cache would go stale.

golden.json has each version's output. Where a version is new, the test adds it and fails once.
"""

import json
import re
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from safetensors.numpy import load, save_file

from shrike_avqa.annotation.backends.registry import BACKENDS
from shrike_avqa.features.video.clip import VERSION as READER
from shrike_avqa.features.video.clip import make_clip
from shrike_avqa.features.video.stored import read_clip, write_clip
from shrike_avqa.pipeline.data.recipe import recipe_of
from shrike_avqa.pipeline.tasks.annotate import AnnotateTask
from shrike_avqa.pipeline.tasks.extract import ExtractTask
from shrike_avqa.pipeline.work.cache import make_key
from shrike_avqa.pipeline.work.task import Item
from tests.annotation.stand_ins import MockServer, build_tiny_thinker
from tests.workspaces import build_tiny_clip, default_settings

GOLDEN = Path(__file__).with_name("golden.json")
CLIP = Path(__file__).with_name("version_1") / "generated_00004.mkv"
SEED = 1
ITEM = Item("golden", str(CLIP), make_key("golden"), steps=[0, 3])


def check(task, version, output):
    known, name = json.loads(GOLDEN.read_text()), f"{task}, version {version}"
    if name not in known:
        GOLDEN.write_text(
            "{\n"
            + ",\n".join(
                f"{json.dumps(k)}: {json.dumps(v)}" for k, v in (known | {name: output}).items()
            )
            + "\n}\n"
        )
        pytest.fail(f"{name} is new, and has been added to {GOLDEN.name}.")
    near = [v if isinstance(v, str) else pytest.approx(v, rel=2e-3, abs=2e-3) for v in known[name]]
    assert output == near, f"The output of {task} has changed. Raise its version."


def sketch(*arrays):
    """A few random projections of each, which any change but rounding moves."""
    random, found = np.random.default_rng(0), []
    for array in arrays:
        projected = random.standard_normal((3, array.size)) @ array.ravel() / array.size**0.5
        found += [*array.shape, *projected.round(4).tolist()]
    return found


@pytest.fixture(scope="module")
def clip_model(tmp_path_factory):
    """With weights from numpy's generator, which no release of torch or open_clip changes."""
    file = build_tiny_clip(tmp_path_factory.mktemp("golden")) / "open_clip_model.safetensors"
    random, shapes = np.random.default_rng(SEED), sorted(load(file.read_bytes()).items())
    weights = {
        name: 0.3 * random.standard_normal(array.shape) + ("ln_" in name) for name, array in shapes
    }
    save_file(
        {name: np.array(w, np.float32) for name, w in (weights | {"logit_scale": 4.6}).items()},
        file,
    )
    return str(file.parent)


def test_clip():
    """`since` is what later keys go by, so it is the version that must change with the bytes."""
    sampling = default_settings(clip__steps=4).clip.sampling
    info, content, since = make_clip(CLIP, sampling)
    clip = read_clip(content)
    assert since <= READER
    check("clip", since, [*info.seconds, *sketch(clip.frames / 16, clip.sound * 100)])


def test_extract(clip_model, tmp_path):
    """On noise, since which of two flat patches merges is left to rounding."""
    random = np.random.default_rng(0)
    noise = random.integers(0, 256, (2, 72, 64), np.uint8)
    frames = [av.VideoFrame.from_ndarray(picture, "yuv420p") for picture in noise]
    (clip := tmp_path / "noise.mkv").write_bytes(write_clip(frames, read_clip(CLIP, [0, 3]).sound))
    settings = default_settings(
        features__vision=clip_model, features__audio="logmel", features__precision="fp32"
    )
    recipe = recipe_of(settings.features, settings.clip)
    (result,) = ExtractTask(run=settings.run, settings=settings.features, recipe=recipe).compute(
        [ITEM._replace(path=str(clip))]
    )
    arrays = load(result)
    check(
        "extract", recipe.version, sketch(*(arrays[name].astype(float) for name in sorted(arrays)))
    )


def replies(**changes):
    settings = default_settings(**{f"annotate__{key}": value for key, value in changes.items()})
    (result,) = AnnotateTask(run=settings.run, settings=settings.annotate).compute([ITEM])
    return [raw["reply"] for raw in json.loads(result)]


@pytest.mark.system
def test_zero_shot(monkeypatch):
    """With the real detector, since nothing that random weights find is steady."""
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    found = replies(backend="zero_shot", model="ViT-B-32-quickgelu")
    check("zero_shot", BACKENDS["zero_shot"].version, found)


def test_server():
    """The prompt and the grammar are in the key already. The rest of a request is not."""
    with MockServer(enforces=None) as server:
        replies(backend="server", url=server.url, prompt="Go.", max_triplets=1)
    bodies = sorted(
        re.sub(r"png;base64,[^\"]*", "png", json.dumps(r.body, sort_keys=True))
        for r in server.requests
    )
    check("server", BACKENDS["server"].version, [make_key(bodies)])


def test_transformers(tmp_path, monkeypatch):
    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: False)
    model = str(build_tiny_thinker(tmp_path))
    found = replies(backend="transformers", model=model, prompt="Go.", max_triplets=2)
    check("transformers", BACKENDS["transformers"].version, found)
