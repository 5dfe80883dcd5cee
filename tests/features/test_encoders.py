"""Our forward passes against open_clip's, torchvggish's and the ToMe paper's."""

import io

import numpy as np
import open_clip
import pytest
import torch
import torchvggish
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from torch.testing import assert_close

from shrike_avqa.errors import InputError
from shrike_avqa.features import hub
from shrike_avqa.features.encoders.audio import AudioEncoder, load_vggish
from shrike_avqa.features.encoders.checkpoint import load_clip
from shrike_avqa.features.encoders.merging import merge_schedule
from shrike_avqa.features.encoders.text import TextEncoder, TooLong
from shrike_avqa.features.encoders.vision import VisionEncoder, fit_frames
from shrike_avqa.features.loudness import loudness
from tests.reference.tome import merged_tokens
from tests.workspaces import default_settings

CPU = torch.device("cpu")


@pytest.fixture(scope="module", params=["tiny", pytest.param("real", marks=pytest.mark.system)])
def clip(request, tiny_clip):
    """The name that we load it by, and open_clip's own loading of it."""
    if request.param == "tiny":
        return str(tiny_clip), open_clip.create_model(f"local-dir:{tiny_clip}").eval()
    return "ViT-B-32-quickgelu", open_clip.create_model("ViT-B-32-quickgelu", "openai").eval()


def frames(count, size=(160, 90), seed=0):
    coarse = np.random.default_rng(seed).integers(0, 256, (count, 9, 16, 3), np.uint8)
    return np.stack([Image.fromarray(frame).resize(size) for frame in coarse])


def normalised(squares):
    mean, spread = torch.tensor([open_clip.OPENAI_DATASET_MEAN, open_clip.OPENAI_DATASET_STD])
    return ((squares / 255 - mean) / spread).permute(0, 3, 1, 2)


@torch.no_grad()
def test_class_features_equal_open_clips(clip):
    name, oracle = clip
    encoder = VisionEncoder(load_clip(name, "openai"), CPU, torch.float32)
    squares = fit_frames(frames(3), encoder.side, "whole")
    expected = oracle.encode_image(normalised(squares))
    assert_close(encoder(squares, 14).visual, expected, atol=1e-4, rtol=1e-4)
    assert_close(encoder.embed(squares), expected, atol=1e-4, rtol=1e-4)

    half = VisionEncoder(load_clip(name, "openai"), CPU, torch.bfloat16).embed(squares)
    assert torch.cosine_similarity(half.float(), expected).min() > 0.999


@pytest.mark.parametrize("tokens", [14, 5])
@torch.no_grad()
def test_merging_equals_the_plain_version(clip, tokens):
    name, oracle = clip
    encoder = VisionEncoder(load_clip(name, "openai"), CPU, torch.float32)
    squares, grid = fit_frames(frames(3), encoder.side, "whole"), encoder.grid
    ours = encoder(squares, tokens)
    schedule = merge_schedule(grid**2 + 1, tokens, len(encoder.blocks))
    for row, image in enumerate(normalised(squares)):
        expected, members = merged_tokens(oracle.visual, image, schedule)
        assert_close(ours.tokens[row], expected, atol=2e-4, rtol=1e-3)
        assert members[0] == [0]
        patches = [torch.tensor(group) - 1 for group in members[1:]]
        centres = [torch.stack([p % grid, p // grid]).add(0.5).mean(1) / grid for p in patches]
        assert_close(ours.centres[row, 1:], torch.stack(centres))
        assert_close(ours.areas[row], torch.tensor([0, *map(len, patches)]) / grid**2)


def test_the_schedule_of_vit_l_is_the_published_one():
    assert merge_schedule(257, 14, 24) == [11] * 22 + [1, 0]


@settings(derandomize=True, deadline=None)
@given(st.integers(14, 600), st.integers(2, 14), st.integers(10, 32))
def test_any_schedule_reaches_its_target(tokens, target, layers):
    assert sum(merge_schedule(tokens, target, layers)) == tokens - target


def test_more_tokens_than_patches_are_refused():
    with pytest.raises(InputError, match=r"features\.tokens"):
        merge_schedule(50, 51, 12)


@pytest.mark.parametrize(("fit", "mode"), [("whole", "squash"), ("crop", "shortest")])
@pytest.mark.parametrize("size", [(596, 336), (336, 596), (101, 75)])
def test_frames_are_fitted_as_open_clip_fits_them(fit, mode, size):
    (frame,) = frames(1, size)
    expected = open_clip.image_transform(224, False, resize_mode=mode)(Image.fromarray(frame))
    difference = (normalised(fit_frames(frame[None], 224, fit))[0] - expected).abs()
    assert difference.max() < 0.035  # two grey levels


@torch.no_grad()
def test_text_features_equal_open_clips(clip):
    name, oracle = clip
    texts = ["Is the acoustic guitar louder than the 二胡?", "Where?", "How many drums!"]
    ids = open_clip.tokenize(texts)
    states = []
    hook = oracle.ln_final.register_forward_hook(lambda *call: states.append(call[-1]))
    expected = oracle.encode_text(ids)
    hook.remove()

    ours = TextEncoder(load_clip(name, "openai"), CPU)(texts)

    assert ours.lengths.tolist() == (ids.argmax(dim=1) + 1).tolist()
    assert_close(ours.sentences, expected.half(), atol=2e-3, rtol=2e-3)
    words = states[0][torch.arange(77) < ours.lengths[:, None]]
    assert_close(ours.words, words.half(), atol=2e-3, rtol=2e-3)


def test_a_text_past_the_context_is_refused(tiny_clip):
    with pytest.raises(TooLong, match="76 tokens"):
        TextEncoder(load_clip(str(tiny_clip), "openai"), CPU)(["a " * 76])


@pytest.mark.parametrize(
    ("name", "pretrained", "remedy"),
    [
        ("ViT-B-32", "openai", "ViT-B-32-quickgelu"),
        ("ViT-B-32-quickgelu", "nobody", "openai"),
        ("RN50", "openai", "not a plain CLIP ViT"),
        ("vit-nothing", "openai", "neither"),
    ],
)
def test_a_wrong_clip_is_named(name, pretrained, remedy):
    with pytest.raises(InputError, match=remedy):
        load_clip(name, pretrained)


def test_missing_clip_weights_say_how_to_get_them(monkeypatch):
    def offline(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(hub, "try_to_load_from_cache", lambda *_, **__: None)
    monkeypatch.setattr(hub, "snapshot_download", offline)
    with pytest.raises(InputError, match="hf download timm/vit_base_patch32"):
        load_clip("ViT-B-32-quickgelu", "openai")


@pytest.fixture(scope="module")
def sound():
    time = np.arange(3 * 16000) / 16000
    noise = np.random.default_rng(0).normal(0, 0.02, len(time))
    return (0.3 * np.sin(2 * np.pi * 300 * time**2) + noise).astype(np.float32).reshape(3, -1)


def examples(sound):
    return torch.cat([torchvggish.waveform_to_examples(second, 16000) for second in sound]).detach()


def test_logmel_is_the_mean_and_spread_of_torchvggishs_bands(sound):
    encoder = AudioEncoder(default_settings(features__audio="logmel").features, CPU)
    bands = examples(sound)[:, 0]
    assert_close(encoder.log_mel(torch.from_numpy(sound)), bands, atol=1e-4, rtol=1e-4)
    expected = np.hstack([bands.numpy().mean(axis=1), bands.numpy().std(axis=1)])
    assert_close(encoder(torch.from_numpy(sound)).numpy(), expected, atol=1e-4, rtol=1e-4)


@torch.no_grad()
def test_vggish_equals_torchvggish_under_the_same_random_weights(sound, tmp_path):
    torch.manual_seed(0)
    oracle = torchvggish.VGG(torchvggish.make_layers(), postprocess=False).eval()
    for weight in oracle.parameters():
        weight.mul_(2.5)  # Or the signal would fade on its way, and any input would pass.
    torch.save(oracle.state_dict(), tmp_path / "vggish.pth")
    features = default_settings(features__vggish_weights=str(tmp_path / "vggish.pth")).features

    ours, expected = AudioEncoder(features, CPU)(torch.from_numpy(sound)), oracle(examples(sound))

    assert_close(ours, expected, atol=1e-3, rtol=1e-3)
    assert (expected[0] - expected[2]).abs().max() > 0.05
    (tmp_path / "vggish.pth").unlink()


def test_a_download_with_the_wrong_hash_is_refused(tmp_path, monkeypatch):
    class Download(io.BytesIO):
        def info(self):
            return self

        def get_all(self, name):
            return None

    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    monkeypatch.setattr(torch.hub, "urlopen", lambda *_, **__: Download(b"not the weights"))
    with pytest.raises(InputError, match=r"(?s)invalid hash.*features\.vggish_weights"):
        load_vggish(None)


def test_loudness_is_in_decibels_of_full_scale():
    sine = np.sin(np.arange(16000, dtype=np.float32))
    assert loudness(np.stack([sine, sine / 10, sine * 0])) == pytest.approx(
        [-3.01, -23.01, -80], abs=0.01
    )
