"""`shrike cache`."""

from typing import Annotated

import typer
from typer import Option

app = typer.Typer(help="Look after the work cache (SHRIKE_CACHE).", no_args_is_help=True)


@app.command()
def info() -> None:
    """Where the work cache is, and what it holds."""
    from rich.filesize import decimal

    from shrike_avqa.pipeline.terminal import Sheet, show
    from shrike_avqa.pipeline.work.cache import WorkCache
    from shrike_avqa.pipeline.work.upkeep import SHELVES, measure

    cache = WorkCache.default()
    sizes = {shelf: measure(cache.entries(shelf)) for shelf in SHELVES}
    rows = [(SHELVES[shelf], f"{files:,}", decimal(size)) for shelf, (files, size) in sizes.items()]
    total = decimal(sum(size for _, size in sizes.values()))
    show(
        Sheet(
            f"The work cache at {cache.root}",
            ("Holds", "Entries", "Size"),
            rows,
            f"{total} in all.",
        )
    )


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

    from shrike_avqa.pipeline.terminal import counted, status
    from shrike_avqa.pipeline.work import upkeep
    from shrike_avqa.pipeline.work.cache import WorkCache

    files, size = upkeep.prune(WorkCache.default(), older_than, replies)
    spared = "" if replies else " Annotators' replies were kept."
    status.print(f"Removed {counted(files, 'file')}, {decimal(size)}.{spared}")


@app.command("import")
def import_() -> None:
    """Refill the work cache from this workspace's artifacts, such as after `dvc pull`."""
    from shrike_avqa.pipeline.stages.refill import refill
    from shrike_avqa.pipeline.terminal import status
    from shrike_avqa.pipeline.workspace.paths import Workspace

    added = refill(Workspace.open())
    status.print(
        "Added " + ", ".join(f"{count:,} for {step}" for step, count in added.items()) + "."
    )
