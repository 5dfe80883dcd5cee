"""The entry point, and the list of commands."""

import gc
import io
import os
import sys
import traceback
from collections.abc import Callable

import typer

from shrike_avqa.errors import cause_of
from shrike_avqa.pipeline.cli import ask, cache, export, graphs, score, workspace
from shrike_avqa.pipeline.cli.opening import say
from shrike_avqa.startup import QUIET, keep_freed_memory

app = typer.Typer(
    help="Music videos in, scene graphs and answers out.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(workspace.init)
app.command()(workspace.check)
app.command()(workspace.run)
app.command()(workspace.results)
app.command()(graphs.inspect)
app.command()(graphs.correct)
app.command()(ask.ask)
app.command()(ask.predict)
app.command()(score.score)
app.command()(workspace.study)
app.command()(workspace.serve)
app.add_typer(export.app, name="export")
app.add_typer(cache.app, name="cache")


def main(command: Callable[[], object] = app) -> None:
    """Run a command. A user's mistake ends it with its cause and remedy, and no traceback."""
    os.environ.update(QUIET)
    # torch's threads spin 300,000 times for one another, which is ruinous beside any other work.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name in any script, on a terminal of one.
        sys.stdout.reconfigure(errors="backslashreplace")
    # Importing torch and its kin makes a million objects that live to the end. At the default
    # threshold, walking them again and again is a fifth of the start-up time.
    gc.set_threshold(200_000)
    keep_freed_memory()
    status = 1
    try:
        command()
        status = 0
    except SystemExit as ending:
        status = int(ending.code or 0)
    except Exception as error:
        if (cause := cause_of(error)) is None:
            traceback.print_exc()
        else:
            say(f"Error: {cause}")
    if "prefect" in sys.modules:  # At exit it waits for its server with no limit.
        sys.stdout.flush()
        os._exit(status)
    gc.freeze()  # Nor need those objects be walked at exit.
    sys.exit(status)
