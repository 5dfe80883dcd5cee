import numpy as np
import pytest
import torch

from shrike_avqa.features.encoders.vision import fit_frames
from shrike_avqa.features.extractor import Extractor
from shrike_avqa.features.settings import Sampling
from shrike_avqa.features.video.clip import make_clip
from shrike_avqa.features.video.stored import read_clip
from tests.features.video.fixtures import write_video
from tests.workspaces import default_settings


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder, sampling = (
        tmp_path_factory.mktemp("videos"),
        Sampling(decoder="pyav", steps=60, segments=10),
    )
    shapes = [(3, (96, 64)), (1, (64, 96)), (9, (128, 64)), (2, (96, 96))]
    return [make_clip(write_video(folder / f"{n}.mp4", n, size), sampling)[1] for n, size in shapes]


def extractor(tiny_clip, precision, batch):
    settings = default_settings(
        features__vision=str(tiny_clip), features__audio="logmel", features__precision=precision
    )
    return Extractor(settings.features, torch.device("cpu"), batch)


@pytest.mark.parametrize("batch", [1, 4, 50])
def test_batches_across_videos_give_each_video_its_own_rows(tiny_clip, clips, batch):
    ours = extractor(tiny_clip, "fp32", batch)
    for features, source in zip(ours.extract(clips), clips, strict=True):
        clip = read_clip(source)
        visual = ours.vision.embed(fit_frames(clip.frames, ours.vision.side, "whole"))
        np.testing.assert_allclose(features.visual, visual, atol=3e-3)
        np.testing.assert_allclose(
            features.audio, ours.audio(torch.from_numpy(clip.sound)), atol=5e-3
        )
        assert features.tokens.shape == (len(clip.frames), 14, 32)
        assert {array.dtype for array in features} == {np.dtype(np.float16)}
