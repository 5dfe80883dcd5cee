"""What a user is shown: lines, tables and progress. What users wrote is never read as markup."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from datetime import timedelta
from typing import NamedTuple

from rich import box
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table as Grid

results = Console(markup=False, emoji=False, highlight=False)
status = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)

Advance = Callable[[int], None]  # told how many are done in all
WIDE = 100  # columns
LINE_EVERY = 15.0  # seconds between progress lines where there is no terminal
_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


class Table(NamedTuple):
    """A table of text. The first `labels` columns are words, and the others figures."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    labels: int = 1


class Display:
    """Shows nothing, as the Python API must."""

    def __init__(self) -> None:
        self.finished: dict[str, int] = {}  # how many of each unit were worked on

    def say(self, text: str) -> None:
        """A line for the user."""

    def table(self, table: Table) -> None:
        """Results or rejects."""

    def progress(
        self, label: str, total: int, unit: str, first: int = 0
    ) -> AbstractContextManager[Advance]:
        """Gives what to call as the work goes on. `first` were done before."""
        return nullcontext(lambda done: None)


class Terminal(Display):
    """Tables go to standard output, and all else to standard error."""

    def say(self, text: str) -> None:
        status.print(printable(text))

    def table(self, table: Table) -> None:
        grid = Grid(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for n, name in enumerate(table.header):
            if n < table.labels:
                grid.add_column(name, overflow="fold")
            else:  # On a narrow terminal a heading takes two lines, and spares the words.
                heading = name.replace(" ", "\n") if results.width < WIDE else name
                grid.add_column(heading, justify="right", overflow="fold")
        for row in table.rows:
            grid.add_row(*map(printable, row))
        results.print(f"\n{printable(table.title)}", style="bold", soft_wrap=True)
        results.print(grid)
        if table.note:
            results.print(printable(table.note), style="dim", soft_wrap=True)

    @contextmanager
    def progress(self, label: str, total: int, unit: str, first: int = 0) -> Iterator[Advance]:
        """A bar with the time left, or in a log a line now and then."""
        columns = [*Progress.get_default_columns(), MofNCompleteColumn()]
        start = spoke = time.monotonic()
        with Progress(*columns, unit, console=status, disable=not status.is_terminal) as bar:
            task = bar.add_task(label, total=total, completed=first)

            def advance(done: int) -> None:
                nonlocal spoke
                self.finished[unit] = done - first
                bar.update(task, completed=done)
                now = time.monotonic()
                if not status.is_terminal and now - spoke > LINE_EVERY and done > first:
                    left = timedelta(seconds=round((now - start) / (done - first) * (total - done)))
                    self.say(f"{label}: {done} of {total} {unit}, {left} left")
                    spoke = now

            yield advance


def printable(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot steer a terminal."""
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(number: int, noun: str) -> str:
    """`1 video`, `9,288 videos`."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
