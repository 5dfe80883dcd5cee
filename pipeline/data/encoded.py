"""artifacts/questions: the checked splits, and the features of each distinct text."""

from typing import Literal

from shrike_avqa.pipeline.data.questions import Question, read_questions
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import Record, read_record

INDEX_FILE, FEATURES_FILE = "index.json", "texts.safetensors"


class QuestionIndex(Record):
    """`texts` are in the order of their features; each split is in `<split>.jsonl`."""

    format_version: Literal[1] = 1
    encoder: str
    splits: list[str]
    texts: list[str]


def read_index(workspace: Workspace) -> QuestionIndex:
    """What `encode_questions` wrote."""
    return read_record(QuestionIndex, workspace.made("encode_questions", "questions", INDEX_FILE))


def read_split(workspace: Workspace, name: str) -> list[Question]:
    """A split's questions; none if there is no such split."""
    path = workspace.made("encode_questions", "questions") / f"{name}.jsonl"
    return read_questions(path) if path.exists() else []
