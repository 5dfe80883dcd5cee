"""A graph for every second of a one-minute video, beside that video's features. Real weights."""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.measure import Row, compare, cpu_time
from shrike_avqa.annotation.backends import registry
from shrike_avqa.annotation.backends.interface import Moment, Reply, Resources
from shrike_avqa.annotation.vocabulary import PLACES
from shrike_avqa.device import choose_device
from shrike_avqa.features.extractor import Extractor
from shrike_avqa.features.video.clip import make_clip
from shrike_avqa.features.video.stored import read_clip
from shrike_avqa.pipeline.synthesis.drawn import film_drawings
from shrike_avqa.pipeline.synthesis.performance import Performance, Player
from shrike_avqa.pipeline.workspace.settings import preset_settings

SHOTS = (("piano", "banjo", "drum"), ("acoustic_guitar", "trumpet"), ("drum",))
SECONDS = 20  # of each


def zero_shot() -> list[Row]:
    """In CPU time, with each side's models loaded and its clip decoded anew."""
    settings, random = preset_settings("laptop"), np.random.default_rng(0)
    annotator = registry.load_annotator(settings.annotate, Resources("cpu", 1, 1))
    extractor = Extractor(settings.features, choose_device("cpu"), None)
    with tempfile.TemporaryDirectory() as folder:
        clips = [Path(folder, f"{number}.mkv") for number in range(len(SHOTS))]
        for clip, kinds in zip(clips, SHOTS, strict=True):
            levels = dict.fromkeys(range(SECONDS), -18)
            players = tuple(Player(*part, levels) for part in zip(kinds, PLACES, strict=False))
            film_drawings(Performance(SECONDS, players), random, video := clip.with_suffix(".mp4"))
            clip.write_bytes(make_clip(video, settings.clip.sampling).clip_bytes)

        def annotate() -> list[str]:
            shots = map(read_clip, clips)
            moments = [m for shot in shots for m in map(Moment, shot.frames, shot.sound)]
            (replies,) = annotator.annotate([moments])
            return [reply.text for reply in replies if isinstance(reply, Reply)]

        def agree(graphs: list[str], steps: int) -> str:
            assert len(graphs) == steps == SECONDS * len(SHOTS)
            return f"{steps} graphs, {len(set(graphs))} distinct"

        def extract() -> int:
            return sum(len(features.visual) for features in extractor.extract(clips))

        return [compare("zero_shot", annotate, extract, agree, clock=cpu_time)]
