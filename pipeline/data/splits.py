"""From the question files that the settings name to the splits, and those as they are stored."""

import hashlib
from pathlib import Path
from typing import Literal

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.questions import Question, read_questions
from shrike_avqa.pipeline.data.rows import ROW_SUFFIXES
from shrike_avqa.pipeline.data.videos import loose_id
from shrike_avqa.pipeline.workspace.paths import Workspace, missing_data
from shrike_avqa.record import Record, read_record

TEST_SHARE, VAL_SHARE = 0.2, 0.1
FITTED_SPLITS = ("train", "val")  # The others are test sets.
TRAINING_FILE = "training_questions.json"  # a digest of those two, for training to depend on

Splits = dict[str, list[Question]]  # `train`, perhaps `val`, and the test sets
INDEX_FILE, FEATURES_FILE = "index.json", "texts.safetensors"


def read_splits(workspace: Workspace) -> Splits:
    """The workspace's questions. A lone file, or `data.split: video`, is split by video."""
    data, folder = workspace.settings.data, workspace.question_files
    if folder.is_file():
        return split_by_video(read_questions(folder))
    visible = [p for p in folder.glob("*") if p.is_file() and not p.name.startswith((".", "~$"))]
    files = sorted(path for path in visible if path.suffix.lower() in ROW_SUFFIXES)
    names = {"train": data.train, **({"val": data.val} if data.val else {}), **data.tests}
    # Beside text files, a workbook is their source or someone's notes, unless only it has a name.
    if texts := [path for path in files if path.suffix.lower() != ".xlsx"]:
        wanted = {name.casefold() for name in names.values()} - {p.stem.casefold() for p in texts}
        files = [p for p in files if p in texts or wanted & {p.stem.casefold(), p.name.casefold()}]
    if not files:
        others = f" It has {visible[0].name}: save that as CSV, JSON or .xlsx." if visible else ""
        raise missing_data(workspace, f"There are no question files in {folder}.{others}")

    if len(files) == 1 and len(names) > 1 and not _is_published(files[0]):
        return split_by_video(read_questions(files[0]))
    paths = {split: _find(name, files, split, workspace) for split, name in names.items()}
    if data.split == "video":
        pooled = dict.fromkeys(paths.values())
        return split_by_video([question for path in pooled for question in read_questions(path)])
    return {split: read_questions(path) for split, path in paths.items()}


def _is_published(path: Path) -> bool:
    """One file of MUSIC-AVQA is a download that is not finished, and must not be split anew."""
    return path.stem in ("avqa-train", "avqa-val", "avqa-test")


def _find(name: str, files: list[Path], split: str, workspace: Workspace) -> Path:
    folder = workspace.question_files
    if (folder / name).resolve().is_relative_to(folder.resolve()) and (folder / name).is_file():
        return folder / name
    matches = [
        path for path in files if name.casefold() in (path.stem.casefold(), path.name.casefold())
    ]
    setting = f"data.{split}" if split in ("train", "val") else f"data.tests.{split}"
    if len(matches) > 1:
        both = " and ".join(path.name for path in matches)
        raise InputError(f"{setting} is {name}, and {folder} has {both}. Give the whole name.")
    if not matches:
        there = ", ".join(path.name for path in files)
        raise missing_data(workspace, f"{setting} is {name}, but {folder} has only {there}.")
    return matches[0]


def seeded_order(ids: set[str], seed: int = 0) -> list[str]:
    """A shuffle in which two ids keep their order, whatever others are added."""
    return sorted(ids, key=lambda id: hashlib.sha256(f"{seed}:{id}".encode()).digest())


def split_by_video(questions: list[Question]) -> Splits:
    """No video's picture is in two splits. With under five videos there is no validation set."""
    videos = seeded_order({loose_id(question.video_id) for question in questions})
    if len(videos) < 2:
        raise InputError("Splitting by video needs questions about at least two videos.")
    tested = max(1, round(TEST_SHARE * len(videos)))
    held_out = tested + int(VAL_SHARE * len(videos) + 0.5)
    split_of = dict.fromkeys(videos[:held_out], "val") | dict.fromkeys(videos[:tested], "test")
    splits: Splits = {"train": [], "val": [], "test": []}
    for question in questions:
        splits[split_of.get(loose_id(question.video_id), "train")].append(question)
    return {name: rows for name, rows in splits.items() if rows}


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
    return read_questions(path) if name in read_index(workspace).splits else []
