"""Read the tables by which a transport stream groups its streams into programmes.

PyAV shows neither the programmes nor the streams that begin after a file's first seconds.
"""

import re
import zlib
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

PACKET = 188  # bytes; Blu-ray adds 4 and error correction 16
SYNC = re.compile(rb"(?s)(G.{187})G.{187}G|(G.{191})G.{191}G|(G.{203})G.{203}G")
CHUNK = 1 << 20
UNIT_START = 0x40  # in a packet's second byte: a table, a picture or some sound begins here
PAT, PMT = 0, 2  # the table that lists the programmes, and the one for each programme's streams
MIRRORED = bytes(int(f"{byte:08b}"[::-1], 2) for byte in range(256))

Rows = NDArray[np.uint8]  # [packets, PACKET]


class Table(NamedTuple):
    """The streams of one programme, from byte `position` on."""

    position: int
    programme: int
    kinds: dict[int, int]  # each stream's number (PID), and the code of its codec
    on_air: frozenset[int]  # the programmes that the file has at this point


def read_tables(path: Path) -> list[Table]:
    """Each table that says something new. Version numbers are ignored: a join repeats them."""
    tables: list[Table] = []
    latest: dict[int, Table] = {}
    on_air = frozenset[int]()
    for position, section in _sections(path):
        if section[0] == PAT:
            named = frozenset(_number(section, at) for at in range(8, len(section) - 4, 4))
            on_air = on_air | named if section[7] else named  # a long list comes in pieces
            latest = {number: table for number, table in latest.items() if number in on_air}
        elif (number := _number(section, 3)) in on_air:
            kinds = _kinds(section)
            if number not in latest or latest[number].kinds != kinds:
                latest[number] = Table(position, number, kinds, on_air)
                tables.append(latest[number])
    return tables


def end_of_unit(path: Path, position: int, pid: int) -> int:
    """The byte after the picture that stream `pid` is in the middle of at `position`, if any."""
    for places, rows in _packets(path, position):
        for row in np.flatnonzero(_pids(rows) == pid):
            if rows[row, 1] & UNIT_START:
                return position
            position = places[row] + places.step
    return position


def _number(section: bytes, at: int, bits: int = 16) -> int:
    return int.from_bytes(section[at : at + 2]) % (1 << bits)


def _kinds(section: bytes) -> dict[int, int]:
    kinds, at = {}, 12 + _number(section, 10, 12)
    while at + 5 <= len(section) - 4:
        kinds[_number(section, at + 1, 13)] = section[at]
        at += 5 + _number(section, at + 3, 12)
    return kinds


def _sections(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each whole PAT and PMT, with its place in the file."""
    for places, rows in _packets(path, 0):
        starts = np.flatnonzero(rows[:, 1] & UNIT_START)
        for row in starts.tolist():
            data = _payload(rows[row])
            if data.startswith(b"\0\0\1") or len(data := data[1 + sum(data[:1]) :]) < 3:
                continue  # picture or sound
            while data and data[0] in (PAT, PMT):
                size = 3 + _number(data, 1, 12)
                if size > len(data):
                    pids = _pids(rows[row:])
                    for later in rows[row + np.flatnonzero(pids == pids[0])[1:7]]:
                        data += _payload(later)[bool(later[1] & UNIT_START) :]
                if not _is_valid(data[:size]):
                    break
                yield places[row], data[:size]
                data = data[size:]


@lru_cache(64)
def _is_valid(section: bytes) -> bool:
    """Whether it is in force and undamaged. Its checksum is zlib's with the bits mirrored."""
    in_force = len(section) >= 12 and bool(section[5] & 1)
    return in_force and zlib.crc32(section.translate(MIRRORED)) == 0xFFFFFFFF


def _payload(row: NDArray[np.uint8]) -> bytes:
    packet = row.tobytes()
    return packet[5 + packet[4] :] if packet[3] & 0x20 else packet[4:]


def _pids(rows: Rows) -> NDArray[np.int32]:
    return (rows[:, 1].astype(np.int32) & 0x1F) << 8 | rows[:, 2]


def _packets(path: Path, position: int) -> Iterator[tuple[range, Rows]]:
    """Runs of packets, and their places. A join or damage may break the spacing between runs."""
    with path.open("rb", buffering=0) as file:
        while True:
            file.seek(position)
            data = file.read(CHUNK)
            if not (found := SYNC.search(data)):
                if len(data) < CHUNK:
                    return
                position += CHUNK - 3 * PACKET
                continue
            start, step = found.start(), len(found[0]) // 2
            count = (len(data) - start - PACKET) // step + 1
            marks = data[start::step][:count]
            count -= len(marks.lstrip(b"G"))
            rows: Rows = np.ndarray((count, PACKET), np.uint8, data, start, (step, 1))
            places = range(position + start, position + start + count * step, step)
            yield places, rows
            position = places[-1] + 1  # the last packet may be cut short
