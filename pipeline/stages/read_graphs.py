"""Stage `read_graphs`: score an annotator by the answers in its graphs, with no training."""

import json

from shrike_avqa.pipeline.data.splits import FITTED_SPLITS, read_splits
from shrike_avqa.pipeline.scoring.accuracy import marks, summary, tallies
from shrike_avqa.pipeline.scoring.readings import graph_only
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor
from shrike_avqa.pipeline.workspace.paths import Workspace


def run(workspace: Workspace, display: Display, _: Executor) -> None:
    """Write read/metrics.json. This is for choosing an annotator, so it leaves the tests alone."""
    splits = read_splits(workspace)
    asked = [question for name in FITTED_SPLITS for question in splits.get(name, ())]
    right = marks(asked, graph_only(workspace, asked, splits["train"]))
    metrics = {"train and val": summary(tallies(asked, right))}
    workspace.artifact("read", "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")
