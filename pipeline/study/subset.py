"""A seeded subset of a workspace's videos, with the questions about them."""

import shutil
from pathlib import Path
from typing import Any

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.questions import write_questions
from shrike_avqa.pipeline.data.splits import read_splits, seeded_order
from shrike_avqa.pipeline.data.videos import Ids, find_videos
from shrike_avqa.pipeline.workspace.paths import Workspace


def write_subset(workspace: Workspace, size: int, folder: Path) -> dict[str, Any]:
    """Link `size` videos and write their questions under `folder`; return the settings for them."""
    videos, splits = find_videos(workspace.videos).videos, read_splits(workspace)
    known = Ids(videos)
    asked = {id for split in splits.values() for q in split if (id := known.find(q.video_id))}
    chosen = set(seeded_order(asked)[:size])

    shutil.rmtree(folder, ignore_errors=True)
    for part in ("videos", "questions"):
        (folder / part).mkdir(parents=True)
    for id in chosen:
        (folder / "videos" / videos[id].name).symlink_to(videos[id])
    for name, split in splits.items():
        kept = [
            q
            for q in split
            if {known.find(q.video_id), known.find(q.sound_id or q.video_id)} <= chosen
        ]
        if not kept:
            raise InputError(
                f"No {name} question is about the {size} chosen videos. Raise --subset."
            )
        write_questions(kept, folder / "questions" / f"{name}.jsonl")
    return {
        "data.videos": str(folder / "videos"),
        "data.questions": str(folder / "questions"),
        "data.split": "files",
        "data.train": "train",
        "data.val": "val" if "val" in splits else None,
        "data.tests": {name: name for name in splits if name not in ("train", "val")},
    }
