"""Write files under corrections/. One that a person may have edited is never replaced unasked."""

import shutil
from pathlib import Path

from shrike_avqa.annotation.corrections import correction_text
from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.graphs import Graphs
from shrike_avqa.pipeline.data.videos import video_id
from shrike_avqa.pipeline.terminal import counted
from shrike_avqa.pipeline.workspace.paths import Workspace


def start_or_check(workspace: Workspace, typed: str) -> str:
    """Write the annotator's graphs for editing, or check the correction; and say which."""
    graphs = Graphs(workspace)
    id = graphs.find(typed)
    annotation = graphs.read(id)
    if id in graphs.corrections:
        segments = counted(sum(segment.corrected for segment in annotation.segments), "segment")
        return f"{graphs.corrections[id]} is valid, and sets {segments}."
    path = workspace.corrections / f"{id}.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(correction_text(annotation), encoding="utf-8")
    return (
        f"Wrote {path}. Edit its triplets, and delete any segment that should go on following "
        "the annotator. Run this command again to check it."
    )


def bring_in(workspace: Workspace, source: Path, typed: str | None, replace: bool) -> str:
    """Copy graphs made elsewhere into corrections/: all of them, or none if any has a fault."""
    graphs = Graphs(workspace)
    strays: list[Path] = []
    if source.is_dir():
        files, strays = graphs.match(source)
        files = {id: path for id, path in files.items() if not typed or id == graphs.find(typed)}
    else:
        files = {graphs.find(typed or video_id(source)): source}
    if not files:
        raise InputError(f"{source} has no <id>.json for {typed or 'any video that is here'}.")

    for id, path in files.items():
        graphs.lay(path, graphs.uncorrected(id))
        there = graphs.corrections.get(id)
        if there and not replace and there.read_bytes() != path.read_bytes():
            raise InputError(
                f"{there} exists and differs. Nothing was copied; --replace replaces it."
            )
    workspace.corrections.mkdir(exist_ok=True)
    for id, path in files.items():
        target = graphs.corrections.get(id, workspace.corrections / f"{id}.json")
        if target.resolve() != path.resolve():
            shutil.copyfile(path, target)
    done = f"Brought in the graphs of {counted(len(files), 'video')}."
    if strays:
        done += (
            f" Left out {counted(len(strays), 'file')} for no video here, such as {strays[0].name}."
        )
    return done
