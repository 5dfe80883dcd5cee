"""`shrike export`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from shrike_avqa.pipeline.cli.opening import open_here, say

app = typer.Typer(
    help="Write features, segments or graphs for other programs.", no_args_is_help=True
)

Target = Annotated[Path, Argument(metavar="DIR", file_okay=False, help="A new or empty folder.")]


@app.command()
def features(folder: Target) -> None:
    """A .npy file a video and a folder a kind, as TSPM and QA-TIGER read them."""
    from shrike_avqa.pipeline.data.exports import export_features

    say(f"Wrote the features to {folder}. Videos: {export_features(open_here(), folder):,}.")


@app.command()
def graphs(folder: Target) -> None:
    """The scene graphs with their corrections, as <id>.json."""
    from shrike_avqa.pipeline.data.exports import export_graphs

    say(f"Wrote the graphs to {folder}. Videos: {export_graphs(open_here(), folder):,}.")


@app.command()
def segments(
    folder: Target,
    videos: Annotated[
        list[str] | None, Argument(metavar="[ID]...", help="By default, all.")
    ] = None,
) -> None:
    """The one-second segments in full motion, as <id>/<second>.mp4. This needs ffmpeg."""
    from shrike_avqa.pipeline.data.exports import export_segments
    from shrike_avqa.pipeline.work.display import Terminal

    count = export_segments(open_here(), folder, videos or (), Terminal())
    say(f"Wrote the segments to {folder}. Videos: {count:,}.")
