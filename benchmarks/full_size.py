"""Training at MUSIC-AVQA's size, on random features. This writes 17 GB to the temporary folder."""

import importlib
import multiprocessing
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from benchmarks.commands import scratch, time_stage
from benchmarks.measure import PeakMemory, Row
from shrike_avqa.annotation.schema import Annotation, RawReply, annotation_text, read_segment
from shrike_avqa.features.stored import FeatureHeader, VideoFeatures, features_to_bytes
from shrike_avqa.pipeline.data.questions import Question, write_questions
from shrike_avqa.pipeline.data.recipe import recipe_of
from shrike_avqa.pipeline.work.cache import make_key
from shrike_avqa.pipeline.work.display import Advance, Display
from shrike_avqa.pipeline.work.executor import Executor
from shrike_avqa.pipeline.workspace.create import create_workspace
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.startup import keep_freed_memory

VIDEOS, TEXTS = 9_288, 2_000
SPLITS = {"avqa-train": 31_927, "avqa-val": 4_568, "avqa-test": 9_129}
TARGET_SECONDS, TARGET_MB = 30, 8_000
ANSWER_STEPS = 100


class _Enough(Exception):
    pass


class _Stopwatch(Display):
    """Notes when the first step ends, and stops stage 2 early."""

    first_step = last_step = 0.0
    steps = 0

    @contextmanager
    def progress(self, label: str, total: int, unit: str, first: int = 0) -> Iterator[Advance]:
        def advance(done: int) -> None:
            self.last_step, self.steps = time.time(), done
            self.first_step = self.first_step or self.last_step
            if label == "train_answer" and done == ANSWER_STEPS:
                raise _Enough

        yield advance


def _fill(root: Path) -> None:
    from benchmarks.paper_sizes import random_video

    workspace = create_workspace(root, {"train_graph.epochs": 1})
    settings, random = workspace.settings, np.random.default_rng(0)
    recipe, features = recipe_of(settings.features, settings.clip), VideoFeatures(*random_video(0))
    reply = RawReply(
        reply="person play cello\ncello left scene\ntuba right scene\ntuba louder cello"
    )
    segments = [read_segment(second, reply, settings.annotate) for second in range(0, 60, 6)]
    for folder in ("features", "annotations", "graph_model", "answer_model"):
        workspace.artifact(folder).mkdir(parents=True)
    for id in map(str, range(VIDEOS)):
        header = FeatureHeader(key=make_key(id), recipe=recipe, precision="random", device="none")
        workspace.artifact("features", f"{id}.safetensors").write_bytes(
            features_to_bytes(features, header)
        )
        graphs = annotation_text(Annotation(video_id=id, annotator=None, segments=segments))
        workspace.artifact("annotations", f"{id}.json").write_text(graphs)
    for name, size in SPLITS.items():
        rows = random.integers([VIDEOS, TEXTS, 42], size=(size, 3)).tolist()
        text = "Is the guitar on the left more rhythmic than the guitar number {}?"
        questions = (Question(str(v), text.format(t), str(a), "", "", "", "") for v, t, a in rows)
        write_questions(questions, workspace.question_files / f"{name}.jsonl")


def _train(root: Path, stage: str) -> _Stopwatch:
    keep_freed_memory()
    stopwatch = _Stopwatch()
    with suppress(_Enough):
        importlib.import_module(f"shrike_avqa.pipeline.stages.{stage}").run(
            Workspace.open(root), stopwatch, Executor(root)
        )
    return stopwatch


def full_size() -> list[Row]:
    """From a new process to the end of the first step, and the peak memory, beside the targets."""
    rows = []
    with scratch() as folder:
        _fill(folder / "w")
        time_stage(folder / "w", "encode_questions")
        for stage in ("train_graph", "train_answer"):
            start, context = time.time(), multiprocessing.get_context("spawn")
            with PeakMemory(own=False) as peak, ProcessPoolExecutor(1, context) as process:
                watch = process.submit(_train, folder / "w", stage).result()
            seconds, step = (
                watch.first_step - start,
                (watch.last_step - watch.first_step) / (watch.steps - 1),
            )
            note = f"the baseline is the target; {watch.steps} steps of {step:.2f} s"
            rows.append(
                Row(
                    f"start_{stage}",
                    TARGET_SECONDS / seconds,
                    seconds,
                    TARGET_SECONDS,
                    peak.megabytes,
                    TARGET_MB,
                    note,
                )
            )
    return rows
