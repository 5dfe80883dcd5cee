"""Encode one video file with the very steps that training used, through the same cache."""

import tempfile
from pathlib import Path
from typing import NamedTuple

from safetensors.numpy import load

from shrike_avqa.errors import InputError
from shrike_avqa.features.stored import VideoFeatures
from shrike_avqa.features.video.timeline import ClipInfo
from shrike_avqa.pipeline.data.recipe import recipe_of
from shrike_avqa.pipeline.monitor import TerseMonitor
from shrike_avqa.pipeline.settings import RunSettings
from shrike_avqa.pipeline.stages.clip import ClipStep, digest_sources, unpack_clip
from shrike_avqa.pipeline.stages.extract import ExtractStep
from shrike_avqa.pipeline.training.cards import AnswerModelCard
from shrike_avqa.pipeline.work.process import process
from shrike_avqa.pipeline.work.step import Item, Step


class EncodedVideo(NamedTuple):
    """A video's clip and its features."""

    info: ClipInfo
    clip: bytes
    features: VideoFeatures


def encode_video(path: Path, card: AnswerModelCard, run: RunSettings) -> EncodedVideo:
    """The video as the model of `card` must see it."""
    if card.features.imported:
        raise InputError(
            "This model was trained on imported features, whose encoders are not known, so it "
            "cannot watch a video file. Train one with features.imported set to false."
        )
    if differences := recipe_of(card.features, card.sampling).differences(card.recipe):
        raise InputError(
            f"The encoders here are not the ones that this model was trained with: {differences}. "
            "Put their weights where `features` in its model.json says."
        )
    run, path = run.model_copy(update={"cluster": None}), path.absolute()

    def through(step: Step, item: Item) -> bytes:
        results: list[bytes] = []
        problems = process(step, [item], lambda _, r: results.append(r), TerseMonitor(), Path.cwd())
        if problems:
            raise InputError(f"{path} cannot be used: {problems[item.id]}")
        return results[0]

    sources, unreadable = digest_sources({path.stem: path})
    if unreadable:
        raise InputError(f"{path} cannot be used: {unreadable[path]}")
    clip_step = ClipStep(run=run, sampling=card.sampling)
    (source,) = clip_step.items(sources)
    info, clip = unpack_clip(through(clip_step, source))

    extract_step = ExtractStep(run=run, settings=card.features, recipe=card.recipe)
    with tempfile.NamedTemporaryFile(suffix=".mkv") as file:
        Path(file.name).write_bytes(clip)
        (item,) = extract_step.items([(source.id, Path(file.name), source.key)])
        return EncodedVideo(info, clip, VideoFeatures(**load(through(extract_step, item))))
