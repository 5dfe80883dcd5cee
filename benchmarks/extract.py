"""Both ViT-L/14 passes, with the real weights, beside open_clip with plain token merging."""

import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import open_clip
import torch
from PIL import Image
from torch import Tensor
from torch.nn import functional as F

from benchmarks.measure import Row, compare
from shrike_avqa.device import choose_device
from shrike_avqa.features.encoders.merging import merge_schedule
from shrike_avqa.features.extractor import Extractor
from shrike_avqa.features.video.clip import make_clip
from shrike_avqa.features.video.stored import read_clip
from tests.features.video.fixtures import write_video
from tests.reference.tome import merged_tokens
from tests.workspaces import default_settings

DEVICE = choose_device("auto")
SECONDS, VIDEOS, BATCH = (60, 32, 256) if DEVICE.type == "cuda" else (8, 2, 16)
SCHEDULE = merge_schedule(257, 14, 24)

Baseline = Callable[[Any, Tensor], tuple[Tensor, Tensor]]


def _frame_at_a_time(model: Any, images: Tensor) -> tuple[Tensor, Tensor]:
    """As TSPM's scripts do."""
    visual = [model(image[None]) for image in images]
    tokens = [merged_tokens(model, image, SCHEDULE)[0] for image in images]
    return torch.cat(visual), torch.stack(tokens)


def _batched(model: Any, images: Tensor) -> tuple[Tensor, Tensor]:
    pairs = [(model(part), _merge(model, part)) for part in images.split(BATCH)]
    visual, tokens = map(torch.cat, zip(*pairs, strict=True))
    return visual, tokens


def _merge(tower: Any, images: Tensor) -> Tensor:
    """Token merging over a batch, on fused attention, with gathers and scatters."""
    x = tower._embeds(images)
    size = torch.ones_like(x[..., :1])
    for block, r in zip(tower.transformer.resblocks, SCHEDULE, strict=True):
        qkv = F.linear(block.ln_1(x), block.attn.in_proj_weight, block.attn.in_proj_bias)
        q, k, v = qkv.view(*x.shape[:2], 3, block.attn.num_heads, -1).permute(2, 0, 3, 1, 4)
        mixed = F.scaled_dot_product_attention(q, k, v, size.log().mT[:, None])
        x = x + block.attn.out_proj(mixed.transpose(1, 2).flatten(2))
        if r:
            keys = F.normalize(k.mean(dim=1), dim=-1)
            best, partner = (keys[:, ::2] @ keys[:, 1::2].mT).max(dim=-1, keepdim=True)
            best[:, 0] = -torch.inf
            order = best.argsort(dim=1, descending=True)
            leaving, staying = order[:, :r], order[:, r:].sort(dim=1).values
            sums = torch.cat([x * size, size], dim=-1)
            even, odd = sums[:, ::2], sums[:, 1::2]
            targets = partner.gather(1, leaving).expand(-1, -1, sums.shape[-1])
            odd = odd.scatter_add(1, targets, even.take_along_dim(leaving, 1))
            sums = torch.cat([even.take_along_dim(staying, 1), odd], dim=1)
            x, size = sums[..., :-1] / sums[..., -1:], sums[..., -1:]
        x = x + block.mlp(block.ln_2(x))
    tokens: Tensor = tower.ln_post(x)
    return tokens


def _case(name: str, baseline: Baseline, half: bool) -> list[Row]:
    settings = default_settings(features__audio="logmel")
    with tempfile.TemporaryDirectory() as folder:
        source = write_video(Path(folder, "video.mp4"), SECONDS, (640, 360))
        clips = [make_clip(source, settings.clip.sampling)[1]] * VIDEOS
    extractor = Extractor(settings.features, DEVICE, None)
    dtype = extractor.dtype if half else torch.float32
    model = (
        open_clip.create_model(settings.features.vision, "openai").eval().visual.to(DEVICE, dtype)
    )
    prepare = open_clip.image_transform(224, False, resize_mode="squash")
    frames = [Image.fromarray(frame) for clip in clips for frame in read_clip(clip).frames]
    # The baseline's frames are decoded and resized beforehand, as by a loader that keeps ahead.
    images = torch.stack([prepare(frame) for frame in frames])

    def ours() -> Tensor:
        return torch.cat([torch.from_numpy(video.visual) for video in extractor.extract(clips)])

    @torch.inference_mode()
    def theirs() -> Tensor:
        visual, tokens = baseline(model, images.to(DEVICE, dtype))
        assert tokens.cpu().shape == (len(frames), 14, 1024)
        return visual.cpu()

    def agree(got: Tensor, expected: Tensor) -> str:
        cosine = float(torch.cosine_similarity(got.float(), expected.float()).min())
        assert cosine > 0.995, f"class features have a cosine of only {cosine}"
        return f"{len(frames)} frames; class cosine {cosine:.4f} at least"

    return [compare(name, ours, theirs, agree, repeats=2)]


def extract() -> list[Row]:
    """Beside a frame at a time in fp32."""
    return _case("extract", _frame_at_a_time, half=False)


def extract_vs_batched() -> list[Row]:
    """Beside batches in the precision that we use."""
    return _case("extract_vs_batched", _batched, half=True)
