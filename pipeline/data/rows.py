"""Read a JSON, JSON Lines, CSV or Excel file as rows that know their place in it."""

import csv
import io
import json
import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from shrike_avqa.errors import InputError

ROW_SUFFIXES = (".json", ".jsonl", ".ndjson", ".csv", ".tsv", ".xlsx")
MAX_FILE_BYTES = 2**30
SEPARATORS = ",;\t|"
HEADER_WITHIN = 20  # rows, of which those above the header are a title or notes

Row = tuple[str, dict[str, Any]]  # where it is, and its values under the names that the file gives


@lru_cache(maxsize=1024)
def plain_key(name: str) -> str:
    """`Video ID`, `video-id` and `videoId` all give `videoid`."""
    return "".join(filter(str.isalnum, name.casefold()))


def plain_row(row: dict[str, Any]) -> dict[str, Any]:
    """The same values under `plain_key` of their names."""
    return {plain_key(name): value for name, value in row.items()}


def cell_text(value: Any) -> str:
    """A value as text, where a program has made a number or a truth value of it."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, list | dict):
        raise ValueError(f"expected text, and found {json.dumps(value)[:40]}")
    return "" if value is None or value != value else str(value)


def read_rows(path: Path, is_header: Callable[[set[str]], bool], columns: str) -> Iterator[Row]:
    """The rows that are not empty. `is_header` knows a table's header, which has `columns`."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path} is larger than the limit of 1 GiB. Split it.")
    if path.suffix.lower() not in ROW_SUFFIXES:
        raise InputError(f"{path} is not .json, .jsonl, .csv or .xlsx. Save it as one of them.")
    if path.suffix.lower() == ".xlsx":
        yield from _sheet_rows(path, is_header, columns)
        return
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
            yield place, value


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

    end = reader.line_num

    def lines() -> Iterator[tuple[str, list[str]]]:
        nonlocal end
        for cells in reader:
            place, end = f"{path}, line {end + 1}", reader.line_num
            if any(cell.strip() for cell in cells[len(header) :]):
                raise InputError(
                    f"{place}: there are more cells than columns. Put text that holds "
                    f"{separator!r} in double quotes."
                )
            yield place, cells

    try:
        yield from _under(header, f"{path}, line {end}", lines())
    except csv.Error as error:
        raise InputError(f"{path}, line {end + 1}: {error}. Is a quote left open?") from None


def _sheet_rows(path: Path, is_header: Callable[[set[str]], bool], columns: str) -> Iterator[Row]:
    """The one visible sheet that has the header. A formula gives the value saved with it."""
    from zipfile import BadZipFile, ZipFile

    from python_calamine import CalamineError, SheetVisibleEnum, load_workbook

    try:
        with ZipFile(path) as archive:
            if sum(part.file_size for part in archive.infolist()) > MAX_FILE_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of 1 GiB. Split it.")
            if archive.testzip():  # A part that understates its size fails its checksum.
                raise BadZipFile("it is damaged")
        with load_workbook(path) as book:
            shown = [s.name for s in book.sheets_metadata if s.visible == SheetVisibleEnum.Visible]
            found = {
                name: (sheet, top)
                for name in shown
                for sheet in [book.get_sheet_by_name(name, load_merged_cells=True)]
                for top, cells in reversed([*enumerate(sheet.to_python(False, HEADER_WITHIN))])
                if is_header({plain_key(str(cell)) for cell in cells})
            }
    except (BadZipFile, CalamineError, zlib.error, RuntimeError) as error:
        raise InputError(f"{path}: {error}. Save it again as .xlsx, with no password.") from None
    if len(found) != 1:
        raise InputError(
            f"{path} must have one sheet with the columns {columns}, and has "
            f"{' and '.join(found) or 'none'}. Save each table as a file of its own."
        )
    ((sheet, top),) = found.values()
    table = [list(map(cell_text, cells)) for cells in sheet.to_python(False)]
    for (first, column), (last, _) in sheet.merged_cell_ranges or ():
        for cells in table[first : last + 1]:  # A merged cell's value is stored in its first row.
            cells[column : column + 1] = table[first][column : column + 1]
    lines = ((f"{path}, row {n}", cells) for n, cells in enumerate(table[top:], top + 1))
    return _under(table[top], f"{path}, row {top + 1}", lines)


def _under(header: list[str], at: str, lines: Iterable[tuple[str, list[str]]]) -> Iterator[Row]:
    names = [plain_key(name) for name in header]
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise InputError(f"{at}: two columns are called {twice}.")
    for place, cells in lines:
        # Files that were joined end to end repeat their header.
        if any(cell.strip() for cell in cells) and list(map(plain_key, cells)) != names:
            yield place, dict(zip(header, cells, strict=False))
