"""Read a JSON, JSON Lines or CSV file as rows that know their place in it."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from shrike_avqa.errors import InputError

ROW_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv")
MAX_FILE_BYTES = 2**30
SEPARATORS = ",;\t|"
HEADER_WITHIN = 20  # rows, of which those above the header are a title or notes

Row = tuple[str, dict[str, Any]]  # where it is, and its values under `plain_key` of their names


@lru_cache(maxsize=1024)
def plain_key(name: str) -> str:
    """`Video ID`, `video-id` and `videoId` all give `videoid`."""
    return "".join(filter(str.isalnum, name.casefold()))


def read_rows(path: Path, is_header: Callable[[set[str]], bool], columns: str) -> Iterator[Row]:
    """The rows that are not empty. `is_header` knows a CSV file's header, which has `columns`."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of 1 GiB. Split it.")
    if path.suffix.lower() not in ROW_SUFFIXES:
        raise InputError(f"{path} is not .json, .jsonl or .csv. Save it as one of them.")
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: the text is not UTF-8. Save it as UTF-8.") from None
    if "\0" in text:
        raise InputError(f"{path} is not UTF-8 text; it may be UTF-16. Save it as UTF-8.")
    if path.suffix.lower() in (".csv", ".tsv"):
        yield from _csv_rows(path, text, is_header, columns)
        return
    for place, value in _json_values(path, text):
        if value is not None and not isinstance(value, dict):
            raise InputError(f"{place}: expected an object with {columns}.")
        if value:
            yield place, {plain_key(name): item for name, item in value.items()}


def _json_values(path: Path, text: str) -> Iterator[tuple[str, Any]]:
    """The items of one list, or else a value a line; people use either ending for either."""
    number = 0
    try:
        if text.lstrip().startswith("["):
            yield from ((f"{path}, item {n}", item) for n, item in enumerate(json.loads(text), 1))
            return
        if wrapper := re.match(r'\s*\{\s*"([^"]*)"\s*:\s*\[\s*\{', text):
            raise InputError(
                f'{path} has its list inside {{"{wrapper[1]}": …}}. Save the list alone.'
            )
        for number, line in enumerate(text.split("\n"), 1):
            if line.strip():
                yield f"{path}, line {number}", json.loads(line)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {number or error.lineno}: {error.msg}. The file must be a JSON list of "
            "objects, or have one object a line."
        ) from None


def _csv_rows(
    path: Path, text: str, is_header: Callable[[set[str]], bool], columns: str
) -> Iterator[Row]:
    for separator in SEPARATORS:
        reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
        try:
            top = (cells for _, cells in zip(range(HEADER_WITHIN), reader, strict=False))
            header = next((c for c in top if is_header(set(map(plain_key, c)))), None)
            if header is not None:
                break
        except csv.Error:
            continue  # With the wrong separator, a quotation mark can swallow the whole file.
    else:
        raise InputError(f"{path} has no header row with the columns {columns}.")

    names = [plain_key(name) for name in header]
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise InputError(f"{path}, line {reader.line_num}: two columns are called {twice}.")
    end = reader.line_num
    try:
        for cells in reader:
            place, end = f"{path}, line {end + 1}", reader.line_num
            if any(cell.strip() for cell in cells[len(names) :]):
                raise InputError(
                    f"{place}: there are more cells than columns. Put text that holds "
                    f"{separator!r} in double quotes."
                )
            # Files that were joined end to end repeat their header.
            if any(cell.strip() for cell in cells) and list(map(plain_key, cells)) != names:
                yield place, dict(zip(names, cells, strict=False))
    except csv.Error as error:
        raise InputError(f"{path}, line {end + 1}: {error}. Is a quote left open?") from None
