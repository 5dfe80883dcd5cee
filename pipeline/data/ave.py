"""The AVE data set (Tian et al., ECCV 2018), in the files that its authors publish."""

from pathlib import Path
from typing import NamedTuple

import h5py

from shrike_avqa.errors import InputError

SPLITS = ("train", "val", "test")
ANNOTATIONS_FILE = "Annotations.txt"


class Event(NamedTuple):
    """Something that is both seen and heard from second `start` up to second `end`."""

    video_id: str
    name: str
    start: int
    end: int


def read_ave(folder: Path) -> dict[str, list[Event]]:
    """Each split's events. A video may have more than one, and each is a sample."""
    paths = [folder / ANNOTATIONS_FILE, *(folder / f"{split}_order.h5" for split in SPLITS)]
    if missing := [path.name for path in paths if not path.is_file()]:
        raise InputError(
            f"{folder} lacks AVE's {', '.join(missing)}. They are in the data folder of "
            "https://github.com/YapengTian/AVE-ECCV18, whose README also links to the videos."
        )
    events = _read_events(paths[0])
    return {split: _pick(events, path) for split, path in zip(SPLITS, paths[1:], strict=True)}


def _read_events(path: Path) -> list[Event]:
    events = []
    for number, line in enumerate(path.read_text("utf-8-sig", "replace").splitlines(), 1):
        if not line.strip() or (number == 1 and not any(map(str.isdigit, line))):  # or a header
            continue
        try:
            name, id, _, start, end = (part.strip() for part in line.rsplit("&", 4))
            events.append(Event(id, name, int(start), int(end)))
        except ValueError:
            raise InputError(
                f"{path}, line {number}: expected class&id&quality&start&end."
            ) from None
    return events


def _pick(events: list[Event], path: Path) -> list[Event]:
    try:
        with h5py.File(path) as file:
            rows = [int(row) for row in file["order"][:]]
    except (OSError, KeyError) as error:
        raise InputError(f"{path} is not an HDF5 file with row numbers under `order`.") from error
    if not all(0 <= row < len(events) for row in rows):
        raise InputError(f"{path} names rows that {ANNOTATIONS_FILE}, with {len(events):,}, lacks.")
    return [events[row] for row in rows]
