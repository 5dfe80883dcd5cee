"""`shrike export`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from shrike_avqa.errors import InputError

app = typer.Typer(
    help="Write features, segments or graphs for other programs.", no_args_is_help=True
)

Target = Annotated[Path, Argument(metavar="DIR", file_okay=False, help="A new or empty folder.")]


def _prepare(folder: Path) -> None:
    if any(folder.glob("[!.]*")):
        raise InputError(f"{folder} is not empty. Name a new folder, so that nothing is replaced.")
    folder.mkdir(parents=True, exist_ok=True)


@app.command()
def features(folder: Target) -> None:
    """A .npy file a video and a folder a kind, as TSPM and QA-TIGER read them."""
    from shrike_avqa.pipeline.data.npy import export_features
    from shrike_avqa.pipeline.terminal import counted, status
    from shrike_avqa.pipeline.workspace.paths import Workspace

    workspace = Workspace.open()
    _prepare(folder)
    videos = counted(export_features(workspace, folder), "video")
    status.print(f"Wrote the features of {videos} to {folder}.")


@app.command()
def graphs(folder: Target) -> None:
    """The scene graphs with their corrections, as <id>.json."""
    from shrike_avqa.annotation.schema import annotation_text
    from shrike_avqa.pipeline.data.graphs import Graphs
    from shrike_avqa.pipeline.terminal import counted, status
    from shrike_avqa.pipeline.workspace.paths import Workspace

    workspace = Workspace.open()
    workspace.made("annotate", "annotations")
    _prepare(folder)
    videos = 0
    for annotation in Graphs(workspace):
        path = folder / f"{Path(annotation.video_id).name}.json"
        path.write_text(annotation_text(annotation), encoding="utf-8")
        videos += 1
    status.print(f"Wrote the graphs of {counted(videos, 'video')} to {folder}.")


@app.command()
def segments(
    folder: Target,
    videos: Annotated[
        list[str] | None, Argument(metavar="[ID]...", help="By default, all.")
    ] = None,
) -> None:
    """The one-second segments in full motion, as <id>/<second>.mp4. This needs ffmpeg."""
    from shrike_avqa.errors import UnreadableVideo
    from shrike_avqa.features.video.cut import cut_segments
    from shrike_avqa.pipeline.data.manifest import read_manifest
    from shrike_avqa.pipeline.data.videos import Ids
    from shrike_avqa.pipeline.monitor import Monitor
    from shrike_avqa.pipeline.terminal import counted
    from shrike_avqa.pipeline.workspace.paths import Workspace

    workspace, monitor = Workspace.open(), Monitor()
    clips = read_manifest(workspace).videos
    known, chosen = Ids(clips), []
    for typed in videos or clips:
        if (id := known.find(typed)) is None:
            raise InputError(f"Among the clips {known.why_not(typed)}.")
        chosen.append(id)
    _prepare(folder)
    with monitor.progress("export", len(chosen), "videos") as advance:
        for done, id in enumerate(chosen, 1):
            source = workspace.videos / clips[id].source
            seconds = [clips[id].seconds[step] for step in clips[id].segments]
            try:
                cut_segments(source, seconds, [folder / id / f"{s:04}.mp4" for s in seconds])
            except UnreadableVideo as error:
                raise InputError(f"{source} cannot be cut: {error}") from None
            advance(done)
    monitor.say(f"Wrote the segments of {counted(len(chosen), 'video')} to {folder}.")
