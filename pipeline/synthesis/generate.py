"""Fill a workspace with a troupe's videos, their true graphs, and questions about them."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path
from typing import Protocol

import numpy as np

from shrike_avqa.annotation.schema import annotation_text
from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.splits import TEST_SHARE, VAL_SHARE
from shrike_avqa.pipeline.data.videos import Origin
from shrike_avqa.pipeline.synthesis.composed import Composed
from shrike_avqa.pipeline.synthesis.drawn import Drawn
from shrike_avqa.pipeline.synthesis.performance import Performance, true_graphs
from shrike_avqa.pipeline.synthesis.quiz import Asked, quiz
from shrike_avqa.pipeline.synthesis.solos import read_solos, split_performers
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.pool import usable_cores
from shrike_avqa.pipeline.workspace.paths import Workspace

LEAD = 3  # questions by which a template's commonest answer may be ahead of the next


class Troupe(Protocol):
    """Those who can perform in a split."""

    origin: Origin

    def instruments(self, split: str) -> list[str]: ...

    def perform(self, split: str, random: np.random.Generator, path: Path) -> Performance:
        """Write a video, and tell what happens in it."""
        ...


def generate(
    workspace: Workspace, solos: Path | None, videos: int, seed: int, display: Display
) -> None:
    """From the `solos` in a folder, or else from drawings.

    Video `n` depends on `seed`, `n` and its split. The truth, in data/truth, is read by no stage.
    """
    truth = workspace.root / "data" / "truth"
    if any(workspace.question_files.glob("*.json")):
        raise InputError(
            f"{workspace.question_files} already has questions. Choose another folder."
        )
    troupe = _compose_from(solos, workspace, display) if solos else Drawn()
    for folder in (truth, workspace.videos, workspace.question_files):
        folder.mkdir(parents=True, exist_ok=True)
    tested = max(1, round(TEST_SHARE * videos))
    held_out = tested + max(1, round(VAL_SHARE * videos))

    def make(number: int) -> tuple[str, str, list[Asked]]:
        id, random = f"{troupe.origin}_{number:05}", np.random.default_rng([seed, number])
        split = "test" if number < tested else "val" if number < held_out else "train"
        performance = troupe.perform(split, random, workspace.videos / f"{id}.mp4")
        graphs = annotation_text(true_graphs(id, performance))
        (truth / f"{id}.json").write_text(graphs, encoding="utf-8")
        questions = list(quiz(performance, troupe.instruments(split)))
        return id, split, [questions[index] for index in random.permutation(len(questions))]

    rows: dict[str, list[dict[str, object]]] = {"train": [], "val": [], "test": []}
    given: dict[str, defaultdict[str, Counter[str]]] = {s: defaultdict(Counter) for s in rows}
    numbers = count()
    progress = display.progress("generate", videos, "videos")
    with progress as advance, ThreadPoolExecutor(usable_cores()) as threads:
        for done, (id, split, questions) in enumerate(threads.map(make, range(videos)), 1):
            chosen = _balanced(questions, given[split])
            rows[split] += [_published_form(id, next(numbers), asked) for asked in chosen]
            advance(done)
    for split, content in rows.items():
        (workspace.question_files / f"{split}.json").write_text(json.dumps(content, indent=1))


def _compose_from(folder: Path, workspace: Workspace, display: Display) -> Troupe:
    """Notes in data/performers.json who is in which split."""
    splits = split_performers(read_solos(folder, workspace, display))
    names = {split: sorted({solo.performer for solo in solos}) for split, solos in splits.items()}
    (workspace.root / "data").mkdir(parents=True, exist_ok=True)
    (workspace.root / "data" / "performers.json").write_text(json.dumps(names, indent=1))
    display.say("Performers: " + ", ".join(f"{len(names[split])} in {split}" for split in names))
    return Composed(splits)


def _balanced(questions: Iterable[Asked], given: defaultdict[str, Counter[str]]) -> Iterator[Asked]:
    """Of each template, the question whose answer has been `given` least, unless that one leads."""
    by_template = defaultdict(list)
    for asked in questions:
        by_template[asked.template].append(asked)
    for template, choices in sorted(by_template.items()):
        counts = given[template]
        asked = min(choices, key=lambda choice: counts[choice.answer])
        rival = max((n for answer, n in counts.items() if answer != asked.answer), default=0)
        if counts[asked.answer] < rival + LEAD:
            counts[asked.answer] += 1
            yield asked


def _published_form(id: str, number: int, asked: Asked) -> dict[str, object]:
    return {
        "video_id": id,
        "question_id": number,
        "type": json.dumps(asked.type),
        "question_content": asked.template,
        "templ_values": json.dumps(asked.values),
        "question_deleted": 0,
        "anser": asked.answer,
    }
