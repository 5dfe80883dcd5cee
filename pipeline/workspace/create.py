"""Make a workspace."""

import shutil
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from dulwich import porcelain
from ruamel.yaml import YAML

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.settings import apply_changes, check_settings, load_settings, read_yaml
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.template import TEMPLATE, TEMPLATE_FILES

INPUT_FOLDERS = ("data/videos", "data/questions", "data/features", "corrections")
IGNORED = {
    ".gitignore": "/.shrike/\n/studies/\n/data/*/*\n!/data/*/.gitkeep\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
}
AUTHOR = b"shrike <shrike@localhost>"  # of the first commit, so that no git identity is needed


def preset_changes(names: Iterable[str]) -> dict[str, Any]:
    """What the presets change, the later over the earlier."""
    presets = YAML(typ="safe").load(Path(__file__).with_name("presets.yaml"))
    changes: dict[str, Any] = {}
    for name in names:
        if name not in presets:
            raise InputError(f"There is no preset {name!r}. Choose from {', '.join(presets)}.")
        changes |= presets[name]
    return changes


def write_params(source: Path, changes: Mapping[str, Any], target: Path) -> None:
    """Copy a params.yaml with `changes` and its comments. Nothing is written unless it is valid."""
    document = read_yaml(source, str(source))
    apply_changes(document, changes)
    check_settings(document, "The settings")
    writer = YAML()
    writer.width = 200
    writer.representer.add_representer(
        type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    target.parent.mkdir(parents=True, exist_ok=True)
    writer.dump(document, target)


def create_workspace(
    root: Path, changes: Mapping[str, Any], fill: Callable[[Workspace], None] | None = None
) -> Workspace:
    """A git and DVC repository with a first commit. No file of a workspace is overwritten.

    `fill` adds data before the folder becomes a workspace, so that if it is stopped, the same
    command can be given again.
    """
    if taken := [name for name in TEMPLATE_FILES if (root / name).exists()]:
        raise InputError(
            f"{root} already has {taken[0]}. Edit its params.yaml, or choose another folder."
        )
    if fill:
        fill(Workspace(root, load_settings(TEMPLATE / "params.yaml", changes)))
    write_params(TEMPLATE / "params.yaml", changes, root / "params.yaml")
    return complete_workspace(root)


def complete_workspace(root: Path) -> Workspace:
    """Add whatever a workspace lacks, as a download without git does."""
    files = [*TEMPLATE_FILES, *IGNORED, *(f"{folder}/.gitkeep" for folder in INPUT_FOLDERS)]
    for name in files:
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if name not in TEMPLATE_FILES:
            text = path.read_text(encoding="utf-8") if path.exists() else ""
            lacking = [line for line in IGNORED.get(name, "").split() if line not in text.split()]
            if lacking or not path.exists():
                path.write_text("\n".join([*text.splitlines(), *lacking, ""]), encoding="utf-8")
        elif not path.exists():
            shutil.copyfile(TEMPLATE / name, path)
    if not (root / ".git").exists():
        with porcelain.init(root) as repository:
            porcelain.add(repository, [str(root.resolve() / name) for name in files])
            porcelain.commit(
                repository, b"Make the workspace", author=AUTHOR, committer=AUTHOR, sign=False
            )
    return Workspace.open(root)
