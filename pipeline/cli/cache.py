"""`shrike cache`."""

from typing import Annotated

import typer
from typer import Option

from shrike_avqa.pipeline.cli.opening import open_here, say

app = typer.Typer(help="Look after the work cache (SHRIKE_CACHE).", no_args_is_help=True)


@app.command()
def info() -> None:
    """Where the work cache is, and what it holds."""
    from rich.filesize import decimal

    from shrike_avqa.pipeline.work.cache import SHELVES, WorkCache
    from shrike_avqa.pipeline.work.display import Table, Terminal

    cache = WorkCache.default()
    sizes = {what: [p.stat().st_size for p in cache.entries(s)] for s, what in SHELVES.items()}
    rows = [(what, f"{len(files):,}", decimal(sum(files))) for what, files in sizes.items()]
    title, total = f"The work cache at {cache.root}", decimal(sum(map(sum, sizes.values())))
    Terminal().table(Table(title, ("Holds", "Entries", "Size"), rows, f"{total} in all."))


@app.command()
def prune(
    older_than: Annotated[
        float, Option(min=0, metavar="DAYS", help="Only what has not been used for this long.")
    ] = 0,
    replies: Annotated[
        bool,
        Option("--replies", help="Also the annotators' replies, which are costly to get again."),
    ] = False,
) -> None:
    """Free disk space. Finished stages keep their outputs, and annotators' replies are spared."""
    from rich.filesize import decimal

    from shrike_avqa.pipeline.work.cache import WorkCache
    from shrike_avqa.pipeline.work.display import counted

    files, size = WorkCache.default().prune(older_than, replies)
    spared = "" if replies else " Annotators' replies were kept."
    say(f"Removed {counted(files, 'file')}, {decimal(size)}.{spared}")


@app.command("import")
def import_() -> None:
    """Refill the work cache from this workspace's artifacts, such as after `dvc pull`."""
    from shrike_avqa.pipeline.tasks.importing import import_artifacts
    from shrike_avqa.pipeline.work.display import Terminal

    added = import_artifacts(open_here(), Terminal())
    say("Added " + ", ".join(f"{count:,} for {task}" for task, count in added.items()) + ".")
