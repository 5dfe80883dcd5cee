"""Fill a workspace with generated videos, their true graphs, and questions about them."""

import json
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy as np

from shrike_avqa.annotation.schema import annotation_text
from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.splits import TEST_SHARE, VAL_SHARE
from shrike_avqa.pipeline.data.videos import GENERATED_PREFIX
from shrike_avqa.pipeline.synthesis.film import film
from shrike_avqa.pipeline.synthesis.performance import compose, true_graphs
from shrike_avqa.pipeline.synthesis.quiz import Asked, quiz
from shrike_avqa.pipeline.work.pool import usable_cores
from shrike_avqa.pipeline.workspace.paths import Workspace


def generate(workspace: Workspace, videos: int, seed: int, advance: Callable[[int], None]) -> None:
    """Video `n` depends on `seed` and `n` alone. The truth, in data/truth, is read by no stage."""
    truth = workspace.root / "data" / "truth"
    if any(workspace.question_files.glob("*.json")):
        raise InputError(
            f"{workspace.question_files} already has questions. Choose another folder."
        )
    for folder in (truth, workspace.videos, workspace.question_files):
        folder.mkdir(parents=True, exist_ok=True)

    def make(number: int) -> tuple[str, list[Asked]]:
        id, random = f"{GENERATED_PREFIX}{number:05}", np.random.default_rng([seed, number])
        performance = compose(random)
        film(performance, random, workspace.videos / f"{id}.mp4")
        graphs = true_graphs(id, performance, workspace.settings.clip.segments)
        (truth / f"{id}.json").write_text(annotation_text(graphs), encoding="utf-8")
        return id, list(quiz(performance, random))

    tested = max(1, round(TEST_SHARE * videos))
    held_out = tested + max(1, round(VAL_SHARE * videos))
    rows: dict[str, list[dict[str, object]]] = {"train": [], "val": [], "test": []}
    numbers = count()
    with ThreadPoolExecutor(usable_cores()) as threads:
        for number, (id, questions) in enumerate(threads.map(make, range(videos))):
            split = "test" if number < tested else "val" if number < held_out else "train"
            rows[split] += [_published_form(id, next(numbers), asked) for asked in questions]
            advance(number + 1)
    for split, content in rows.items():
        (workspace.question_files / f"{split}.json").write_text(json.dumps(content, indent=1))


def _published_form(id: str, number: int, asked: Asked) -> dict[str, object]:
    return {
        "video_id": id,
        "question_id": number,
        "type": json.dumps([asked.modality, asked.kind]),
        "question_content": asked.template,
        "templ_values": json.dumps(asked.values),
        "question_deleted": 0,
        "anser": asked.answer if isinstance(asked.answer, str) else "yes" if asked.answer else "no",
    }
