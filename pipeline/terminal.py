"""Text and tables for the terminal. What users wrote is never read as markup."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.table import Table

results = Console(markup=False, emoji=False, highlight=False)
status = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Sheet(NamedTuple):
    """A table of text. The first `labels` columns are words, and the others figures."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    labels: int = 1


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def show(sheet: Sheet) -> None:
    """Print a table on standard output."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for place, name in enumerate(sheet.header):
        table.add_column(name, justify="left" if place < sheet.labels else "right", overflow="fold")
    for row in sheet.rows:
        table.add_row(*map(printable, row))
    results.print()
    results.print(printable(sheet.title), style="bold", soft_wrap=True)
    results.print(table)
    if sheet.note:
        results.print(printable(sheet.note), style="dim", soft_wrap=True)


def counted(number: int, noun: str) -> str:
    """`1 video`, `9,288 videos`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def clock(second: int) -> str:
    """`1:05`."""
    return f"{second // 60}:{second % 60:02}"
