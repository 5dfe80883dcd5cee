"""The report stage on a set of MUSIC-AVQA's size: `python -m benchmarks.report`.

The videos are copies of a few generated one-minute ones, with their true graphs for annotations.
"""

import os
import sys
import tempfile
import time
from contextlib import redirect_stdout
from itertools import cycle, islice
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.measure import PeakMemory, cpu_time
from shrike_avqa.annotation.schema import Annotation, annotation_text
from shrike_avqa.annotation.vocabulary import PLACES
from shrike_avqa.pipeline.data.manifest import read_manifest
from shrike_avqa.pipeline.data.questions import write_questions
from shrike_avqa.pipeline.data.splits import read_split
from shrike_avqa.pipeline.synthesis.drawn import TIMBRES, film_drawings
from shrike_avqa.pipeline.synthesis.performance import Performance, Player, true_graphs
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import write_record
from tests.workspaces import build_tiny_clip, make_workspace, run, run_stages

VIDEOS, ORIGINALS, SECONDS = 10_000, 5, 60
QUESTIONS = {"val": 4_568, "test": 9_129}
ASKED_ABOUT = 47  # Evaluating takes time for each distinct video, and the report does not.


def film_originals(workspace: Workspace) -> dict[str, Annotation]:
    """Replace each video with a minute of a trio: 12 triplets a segment, the most there can be."""
    random, annotations = np.random.default_rng(0), {}
    for path in sorted(workspace.videos.glob("*.mp4")):
        parts = enumerate(zip(TIMBRES, PLACES, strict=False))
        players = (Player(*part, dict.fromkeys(range(SECONDS), -14 - 6 * n)) for n, part in parts)
        film_drawings(trio := Performance(SECONDS, tuple(players)), random, path)
        truth = true_graphs(path.stem, trio)
        segments = [
            segment.model_copy(update={"reply": "\n".join(map(" ".join, segment.triplets))})
            for segment in truth.sampled(workspace.settings.clip.segments)
        ]
        annotations[path.stem] = truth.model_copy(update={"segments": segments})
    return annotations


def multiply(workspace: Workspace, annotations: dict[str, Annotation], videos: int) -> None:
    """Copy the originals' artifacts until there are `videos`, and repeat the questions."""
    manifest = read_manifest(workspace)
    copies = {f"copy_{n:05}": id for n, id in zip(range(videos - ORIGINALS), cycle(annotations))}
    for copy, id in copies.items():
        for folder, ending in (("clips", ".mkv"), ("features", ".safetensors")):
            original = workspace.artifact(folder, id + ending)
            workspace.artifact(folder, copy + ending).hardlink_to(original)
        manifest.videos[copy] = manifest.videos[id]
    for copy, id in (copies | {id: id for id in annotations}).items():
        text = annotation_text(annotations[id].model_copy(update={"video_id": copy}))
        workspace.artifact("annotations", f"{copy}.json").write_text(text, encoding="utf-8")
    write_record(manifest, workspace.artifact("clips", "manifest.json"))

    for split, count in QUESTIONS.items():
        pairs = zip(cycle(read_split(workspace, split)), cycle(islice(copies, ASKED_ABOUT)))
        questions = (asked._replace(video_id=id) for asked, id in islice(pairs, count))
        write_questions(questions, workspace.artifact("questions", f"{split}.jsonl"))


def build_workspace(folder: Path, videos: int) -> Path:
    """A workspace in which only the report is left to do."""
    root = make_workspace(folder / "workspace", build_tiny_clip(folder / "clip"), ORIGINALS)
    workspace = Workspace.open(root)
    annotations = film_originals(workspace)
    stages = ("clip", "annotate", "extract", "encode_questions", "train_graph", "train_answer")
    run_stages(root, *stages)
    multiply(workspace, annotations, videos)
    run_stages(root, "evaluate")
    return workspace.root


def main() -> None:
    """Print the whole process's seconds, the report's size, and the memory that it took."""
    with (
        tempfile.TemporaryDirectory() as name,
        patch.dict(os.environ, SHRIKE_CACHE=f"{name}/cache"),
    ):
        with redirect_stdout(sys.stderr):
            root = build_workspace(Path(name), VIDEOS)
        with PeakMemory() as idle:  # This process's own, which `peak` also counts.
            pass
        start, cpu = time.perf_counter(), cpu_time()
        with PeakMemory() as peak:
            run(Path(sys.executable).with_name("shrike"), "run", "report", cwd=root)
        seconds, cpu = time.perf_counter() - start, cpu_time() - cpu
        files = [path for path in (root / "artifacts" / "report").rglob("*") if path.is_file()]
        print(
            f"report of {VIDEOS:,} videos: {seconds:.1f} s ({cpu:.1f} s of CPU), "
            f"{sum(path.stat().st_size for path in files) / 1e6:.0f} MB in {len(files)} files, "
            f"peak memory {peak.megabytes - idle.megabytes:.0f} MB"
        )


if __name__ == "__main__":
    main()
