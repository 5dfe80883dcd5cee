"""Each stage at ten times the demo's size, beside ten times what it takes at the demo's."""

from benchmarks.commands import scratch, time_stage
from benchmarks.measure import Row
from shrike_avqa.pipeline.workspace.paths import Workspace
from tests.workspaces import build_tiny_clip, make_workspace

DEMO_VIDEOS, TIMES = 300, 10


def growth() -> list[Row]:
    """A ratio of 1 or more means that time grows no faster than the data.

    The networks are tiny, so that their fixed cost a frame cannot hide anything that grows.
    """
    measured = []
    for videos in (DEMO_VIDEOS, TIMES * DEMO_VIDEOS):
        with scratch() as folder:
            epochs = {"train_graph.epochs": 1, "train_answer.epochs": 1}
            root = make_workspace(folder / "w", build_tiny_clip(folder / "clip"), videos, epochs)
            stages = list(Workspace.open(root).stages)
            measured.append([time_stage(root, stage) for stage in stages])
    note = f"the baseline is {TIMES} × the time, and the memory, at {DEMO_VIDEOS} videos"
    return [
        Row(
            f"growth_{stage}",
            TIMES * small[0] / large[0],
            large[0],
            TIMES * small[0],
            large[1],
            small[1],
            note,
        )
        for stage, small, large in zip(stages, *measured, strict=True)
    ]
