"""Find the videos in a folder, and match the ids that people type to them."""

import json
import os
import re
import unicodedata
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from shrike_avqa.errors import InputError, UnreadableVideo
from shrike_avqa.features.video.timeline import MAX_BYTES, VIDEO_SUFFIXES
from shrike_avqa.pipeline.work.cache import WorkCache
from shrike_avqa.pipeline.work.pool import usable_cores
from shrike_avqa.record import Record

# Downloaders keep a video's halves and its unfinished join under names with a video's ending.
_UNFINISHED = re.compile(r"\.(f\d{2,3}|temp|tmp|part)$", re.IGNORECASE)
# A downloader calls the halves of `x` by their formats, as `x.f137` or `x.fhls-438`.
_HALF = re.compile(r"(.+?)\.f(.+)")
_FORMAT = re.compile(r"\d\d|hls|dash|http|audio|video|source", re.IGNORECASE)
MAX_ID_BYTES = 255 - len(".safetensors")
REJECTED_FILE = "rejected.json"
Origin = Literal["generated", "composed"]  # of the videos that `shrike init` makes
_SYSTEM_FOLDERS = {"__MACOSX", "@eaDir", "$RECYCLE.BIN"}


class Found(NamedTuple):
    """The videos by id, and the files that cannot be used, each with the reason."""

    videos: dict[str, Path]
    refused: dict[Path, str]


def find_videos(folder: Path) -> Found:
    """Every video below `folder`, through links. Hidden and unfinished files are passed over."""
    by_id: dict[str, list[Path]] = {}
    refused = {}
    named = [path for path in walk(folder) if path.suffix.lower() in VIDEO_SUFFIXES]
    stems = {(path.parent, path.stem): path for path in named}
    for path in named:
        if _UNFINISHED.search(path.stem) or _is_half(path, stems):
            continue
        if not path.is_file():
            refused[path] = "it is a link to nothing, or no ordinary file"
        elif any(unicodedata.category(letter) == "Cs" for letter in str(path)):
            refused[path] = "its name is not UTF-8; rename it"
        elif len(video_id(path).encode()) > MAX_ID_BYTES:
            refused[path] = f"its name is longer than {MAX_ID_BYTES} bytes; shorten it"
        elif not any(map(path.samefile, twins := by_id.setdefault(video_id(path), []))):
            twins.append(path)  # Two links to one file are one video.
    videos = {}
    for id, paths in sorted(by_id.items()):
        first, *others = paths
        if others:
            names = " and ".join(str(path.relative_to(folder)) for path in paths)
            refused |= dict.fromkeys(paths, f"{names} have the same id; rename or remove one")
        else:
            videos[id] = first
    return Found(videos, refused)


def _is_half(path: Path, stems: dict[tuple[Path, str], Path]) -> bool:
    """Whether it is a downloader's picture without its sound, or the reverse.

    `x.flute` could have a format's id too, and is taken for a half only if an `x` is just as long.
    """
    if not ((found := _HALF.fullmatch(path.stem)) and path.is_file()):
        return False
    from shrike_avqa.features.video.container import open_container

    is_format, whole = bool(_FORMAT.match(found[2])), stems.get((path.parent, found[1]))
    with suppress(UnreadableVideo), open_container(path) as half:
        if half.streams.video and half.streams.audio:
            return False
        if whole and not is_format:
            with open_container(whole) as joined:
                return abs((half.duration or 0) - (joined.duration or 0)) < 200_000  # microseconds
    return is_format


def video_id(path: Path) -> str:
    """The file's name without its ending. macOS and Linux compose accents differently."""
    return unicodedata.normalize("NFC", path.stem)


def walk(folder: Path, seen: set[Path] | None = None) -> Iterator[Path]:
    """The visible files below `folder`, in order.

    A folder that links reach twice is read once, and a link back up is not followed.
    """
    seen = set() if seen is None else seen
    if not folder.is_dir() or folder.resolve() in seen:
        return
    if folder.is_symlink() and folder.resolve() in folder.parent.resolve().parents:
        return
    seen.add(folder.resolve())
    with os.scandir(folder) as listing:
        entries = sorted(listing, key=lambda entry: entry.name)
    for entry in entries:
        if not entry.name.startswith((".", "~$")) and entry.name not in _SYSTEM_FOLDERS:
            yield from walk(Path(entry), seen) if entry.is_dir() else [Path(entry)]


def files_at(path: Path) -> list[Path]:
    """`path` if it is a file, and otherwise the files that `walk` finds below it."""
    return [file for file in (path, *walk(path)) if file.is_file()]


def loose_id(typed: str) -> str:
    """What is left of an id after a person or a spreadsheet: `00003491.MP4` gives `3491`."""
    stem, dot, ending = typed.strip().casefold().rpartition(".")
    bare = (
        stem if dot and (f".{ending}" in VIDEO_SUFFIXES or ending == "0") else stem + dot + ending
    )
    return (bare.lstrip("0") or "0") if bare.isdecimal() else unicodedata.normalize("NFC", bare)


class Ids:
    """The ids that exist. Only these are ever made into paths, so no id leads out of its folder."""

    def __init__(self, known: Iterable[str], rejected: Iterable[str] = ()) -> None:
        """What may mean one of the `rejected` videos is not taken for another."""
        self._exact = set(known)
        self._loose: dict[str, list[str]] = {}
        for id in sorted({*self._exact, *rejected}):
            self._loose.setdefault(loose_id(id), []).append(id)

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._exact))

    def find(self, typed: str) -> str | None:
        """The id that `typed` is, or else the only one that it can be."""
        if typed in self._exact:
            return typed
        candidates = self._loose.get(loose_id(typed), [])
        return candidates[0] if len(candidates) == 1 and candidates[0] in self._exact else None

    def require(self, typed: str, among: str, hint: str = "") -> str:
        """The id that a user means."""
        if (id := self.find(typed)) is None:
            raise InputError(f"Among {among} {self.why_not(typed)}{hint}.")
        return id

    def why_not(self, typed: str) -> str:
        """Why `find` found nothing."""
        if candidates := self._loose.get(loose_id(typed)):
            is_one = len(candidates) == 1 or typed in candidates
            return f"{typed!r} " + (
                "was rejected" if is_one else f"could be {' or '.join(candidates)}"
            )
        return f"there is no video {typed!r}"


def ids_in(folder: Path, suffix: str) -> list[str]:
    """The ids of the visible files with this ending, in order."""
    names = os.listdir(folder) if folder.is_dir() else []  # noqa: PTH208 (many times faster)
    visible = (name for name in names if name.endswith(suffix) and not name.startswith("."))
    return sorted(name.removesuffix(suffix) for name in visible)


def digest_sources(videos: dict[str, Path]) -> tuple[list[tuple[str, Path, str]], dict[Path, str]]:
    """Each video's id, file and digest, and the reason for each file that cannot be read."""
    cache, unreadable = WorkCache.default(), {}

    def digest(path: Path) -> str:
        try:
            # The decoder refuses a file past its limit at once; reading it all would take an hour.
            return cache.digest(path) if path.stat().st_size <= MAX_BYTES else "too large"
        except OSError as error:
            if error.filename != str(path):  # The trouble is with the cache.
                raise
            unreadable[path] = f"it cannot be read: {error.strerror}"
        return ""

    with ThreadPoolExecutor(usable_cores()) as threads:
        digests = zip(videos.items(), threads.map(digest, videos.values()), strict=True)
        return [(id, path, found) for (id, path), found in digests if found], unreadable


class Labelled(Record):
    """Results that say so when their videos are not real performances."""

    generated: bool  # `shrike init` made the videos,
    composed: bool = False  # from real solos and not from drawings.

    @staticmethod
    def label_of(ids: Iterable[str]) -> dict[str, Any]:
        """These fields, for results on these videos."""
        origins = {re.sub(r"_\d{5,}$", "_", id) for id in ids}
        made = bool(origins) and origins <= {f"{origin}_" for origin in get_args(Origin)}
        return {"generated": made, "composed": made and "composed_" in origins}

    @property
    def origin(self) -> Origin | None:
        return "composed" if self.composed else "generated" if self.generated else None


def read_rejected(features: Path) -> dict[str, str]:
    """Why each video that the folder of features lacks was rejected, by id."""
    path = features / REJECTED_FILE
    return dict(json.loads(path.read_bytes())) if path.exists() else {}
