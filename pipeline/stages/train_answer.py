"""Stage `train_answer`: fit the answering network, with the decoder frozen."""

from shrike_avqa.pipeline.fitting.answer import train_answerer
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor
from shrike_avqa.pipeline.workspace.paths import Workspace


def run(workspace: Workspace, display: Display, _: Executor) -> None:
    """Write answer_model/."""
    curves = workspace.artifact("curves", "train_answer")
    train_answerer(workspace, workspace.artifact("answer_model"), curves, display)
