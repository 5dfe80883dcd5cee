"""Read a folder of solo clips, and give each performer to one split."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from shrike_avqa.annotation.vocabulary import Vocabulary, normal_name
from shrike_avqa.errors import InputError
from shrike_avqa.features.loudness import AUDIBLE_DB, loudness
from shrike_avqa.features.settings import Sampling
from shrike_avqa.features.video.stored import read_sound
from shrike_avqa.features.video.timeline import VIDEO_SUFFIXES
from shrike_avqa.pipeline.data.splits import seeded_order
from shrike_avqa.pipeline.data.videos import digest_sources, video_id, walk
from shrike_avqa.pipeline.tasks.clip import ClipTask
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor, process
from shrike_avqa.pipeline.work.task import Item
from shrike_avqa.pipeline.workspace.paths import Workspace

# Accuracy varies more between performers than between videos, so many are held out.
HELD_OUT = {"test": 0.3, "val": 0.1}
PAUSE_DB = 10  # below a solo's median, from which a second is a pause
LAYOUT = "Each solo lies at FOLDER/<instrument>/<performer>.mp4."


class Solo(NamedTuple):
    """One performer's clip."""

    instrument: str
    performer: str
    digest: str
    clip: bytes
    steps: list[int]  # those in which it sounds


def read_solos(folder: Path, workspace: Workspace, display: Display) -> list[Solo]:
    """Decoded as any video is, through the work cache. A clip that cannot be used is named."""
    settings = workspace.settings
    paths = [path for path in walk(folder) if path.suffix.lower() in VIDEO_SUFFIXES]
    files = {str(path.relative_to(folder)): path.absolute() for path in paths}
    kinds = {name: _instrument(Path(name), settings.annotate.vocabulary) for name in files}
    sources, unreadable = digest_sources(files)
    sampling = Sampling(decoder=settings.clip.decoder, steps=60, segments=1)
    task, solos, silent = ClipTask(run=settings.run, sampling=sampling), {}, {}

    def keep(item: Item, result: bytes) -> None:
        clip = task.unpack(item, result, item.id)[1]
        levels = loudness(read_sound(clip))
        if not (audible := levels[levels > AUDIBLE_DB]).size:
            silent[item.id] = "it is silent"
            return
        steps = np.flatnonzero(
            levels > max(AUDIBLE_DB, float(np.median(audible)) - PAUSE_DB)
        ).tolist()
        performer = video_id(Path(item.id)).casefold()
        solos[item.id] = Solo(kinds[item.id], performer, item.content, clip, steps)

    problems = process(task, task.items(sources), keep, display, Executor(Path.cwd())).problems
    for name, reason in [*unreadable.items(), *problems.items(), *silent.items()]:
        display.say(f"Left out {name}: {reason}")
    # A copy under another name would put one performer in two splits.
    return list({solos[name].digest: solos[name] for name in sorted(solos)}.values())


def _instrument(name: Path, vocabulary: Vocabulary) -> str:
    if len(name.parts) < 2:
        raise InputError(f"{name} is in no instrument's folder. {LAYOUT}")
    if (kind := normal_name(name.parts[0])) not in vocabulary.instruments:
        raise InputError(
            f"The folder {name.parts[0]} is none of {', '.join(vocabulary.instruments)}. Rename "
            f"it, or give your own list with `--set 'annotate.instruments=[{kind}, ...]'`."
        )
    return kind


def split_performers(solos: Sequence[Solo]) -> dict[str, list[Solo]]:
    """Each instrument's performers are shared out. One name is one performer, in any folder."""
    split_of: dict[str, str] = {}
    for instrument in sorted({solo.instrument for solo in solos}):
        performers = {solo.performer for solo in solos if solo.instrument == instrument}
        wanted = Counter({"train": 1})
        for split, share in HELD_OUT.items():
            wanted[split] = max(1, round(share * len(performers)))
        wanted -= Counter(split_of[performer] for performer in performers & split_of.keys())
        turns = [split for split in ("train", *HELD_OUT) if wanted[split]]
        turns += (wanted - Counter(turns)).elements()
        split_of |= zip(seeded_order(performers - split_of.keys()), turns, strict=False)
    splits = {
        split: [solo for solo in solos if split_of.get(solo.performer, "train") == split]
        for split in ("train", *HELD_OUT)
    }
    if not all(splits.values()):
        raise InputError(
            "Training, validation and test need a performer each, so some instrument needs "
            f"solos of three performers. There are {len(solos)} usable solos. {LAYOUT}"
        )
    return splits
