"""The entry point, and the list of commands."""

import gc
import os
import sys

import typer

from pipeline.cli import ask, cache, export, graphs, score, serve, study, workspace
from pipeline.failures import explain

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
app.command()(score.score)
app.command()(study.study)
app.command()(serve.serve)
app.add_typer(export.app, name="export")
app.add_typer(cache.app, name="cache")

# Every process that a command starts inherits these.
QUIET = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
}


def main() -> None:
    """Run a command. A user's mistake ends it with its cause and remedy, and no traceback."""
    os.environ.update(QUIET)
    # Importing torch and its kin makes a million objects that live to the end. At the default
    # threshold, walking them again and again is a fifth of the start-up time.
    gc.set_threshold(200_000)
    try:
        app()
    except Exception as error:
        if (cause := explain(error)) is None:
            raise
        from pipeline.terminal import printable, status

        status.print(f"Error: {printable(cause)}")
        sys.exit(1)
    finally:
        gc.freeze()  # Nor need they be walked at exit.
