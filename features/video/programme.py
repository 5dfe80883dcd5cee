"""Follow one programme through a transport stream, whose stream numbers (PIDs) may change.

FFmpeg's `merge_pmt_versions` pairs old and new streams by their place in the table, and only
within one programme number. So each stretch with other numbers is opened as a file of its own.
"""

from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.video.container import open_container
from shrike_avqa.features.video.tables import Table, end_of_unit, read_tables
from shrike_avqa.features.video.tracks import choose_picture, rank_tracks

SCRAP = 4096  # bytes; a table followed by no more than this has nothing worth a refusal


class Part(NamedTuple):
    """Bytes `start` to `end` (0 for the file's end), in which the streams keep their numbers."""

    start: int
    end: int
    picture: int
    tracks: tuple[int, ...]  # best first


class Layout(NamedTuple):
    """How a transport stream is put together."""

    tables: Sequence[Table] = ()
    parts: Sequence[Part] = ()  # none if the numbers never change

    def is_foreign(self, track: int, picture: int) -> bool:
        """Whether only programmes without this picture have the track."""
        owners = [table for table in self.tables if track in table.kinds]
        listed = any(picture in table.kinds for table in self.tables)
        return listed and bool(owners) and not any(picture in table.kinds for table in owners)


def read_layout(path: Path) -> Layout:
    """Reads the whole file, but only once for the several times that a clip opens it."""
    status = path.stat()
    return _read_layout(path, (status.st_ino, status.st_size, status.st_ctime_ns))


@lru_cache(1)
def _read_layout(path: Path, _identity: tuple[int, ...]) -> Layout:
    tables = read_tables(path)
    changes = any(_replaces(new, old) for at, new in enumerate(tables) for old in tables[:at])
    parts = _follow(path, tables) if changes else []
    return Layout(tables, parts if len(parts) > 1 else ())


def _replaces(new: Table, old: Table) -> bool:
    return new.programme == old.programme or old.programme not in new.on_air


def _follow(path: Path, tables: Sequence[Table]) -> list[Part]:
    """Only the picture and the best track count: broadcasts add and drop others all day."""
    parts: list[Part] = []
    followed: Table | None = None  # None while no programme has shown a picture
    kinds: dict[int, int] = {}  # of the last part's picture and best track
    for at, table in enumerate(tables):
        if followed and not _replaces(table, followed):
            continue
        if len(kinds) == 2 and kinds.items() <= table.kinds.items():
            followed = table
            continue
        end = next((new.position for new in tables[at + 1 :] if _replaces(new, table)), 0)
        part = _inspect(path, table, end)
        followed = table if part else None
        if part is None:
            continue
        new_kinds = {pid: table.kinds[pid] for pid in (part.picture, *part.tracks[:1])}
        if new_kinds.items() <= kinds.items():
            continue  # the sound has only stopped
        if parts:
            goes_on = kinds.get(part.picture) == new_kinds[part.picture]
            end = end_of_unit(path, part.start, part.picture) if goes_on else part.start
            parts[-1] = parts[-1]._replace(end=end)
        parts.append(part if parts else part._replace(start=0))
        kinds = new_kinds
    return parts


def _inspect(path: Path, table: Table, end: int) -> Part | None:
    """The part that begins at `table`, going by its bytes up to `end`. None without a picture."""
    try:
        with open_container(path, (table.position, end)) as container:
            streams = container.streams
            picture = choose_picture(s for s in streams.video if s.id in table.kinds)
            if picture is None:
                return None
            tracks = rank_tracks(s for s in streams.audio if s.id in table.kinds)
            return Part(table.position, 0, picture.id, tuple(track.id for track in tracks))
    except UnreadableVideo:
        if (end or path.stat().st_size) - table.position > SCRAP:
            raise
        return None
