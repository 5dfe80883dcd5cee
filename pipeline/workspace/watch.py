"""Make DVC notice changes in folders that the video folder links to."""

import os
from pathlib import Path

from ruamel.yaml import YAML

from shrike_avqa.pipeline.data.videos import walk
from shrike_avqa.pipeline.settings import read_yaml


def watch_linked_folders(root: Path, videos: Path) -> list[str]:
    """Add those folders to the dependencies of `clip` in dvc.yaml, and return the new ones.

    DVC follows links to files, but does not look inside a link to a folder. It would go on calling
    the clips current after a video there had been added or replaced.
    """
    folders: set[Path] = set()
    for _ in walk(videos, folders):
        pass
    tops = {folder for folder in folders if folders.isdisjoint(folder.parents)} - {videos.resolve()}
    if not tops:
        return []
    graph = read_yaml(root / "dvc.yaml", "dvc.yaml")
    deps = graph["stages"]["clip"]["deps"]
    new = [
        name
        for name in sorted(os.fspath(top).replace("${", r"\${") for top in tops)
        if name not in deps
    ]
    if new:
        deps.extend(new)
        writer = YAML()
        writer.indent(sequence=4, offset=2)
        writer.dump(graph, root / "dvc.yaml")
    return new
