"""Make a workspace, which is a git and DVC repository, and start dvc in one."""

import os
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

from dulwich import porcelain
from dulwich.errors import NotGitRepository
from dulwich.repo import Repo

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.settings import (
    TEMPLATE,
    load_settings,
    write_params,
)
from shrike_avqa.startup import QUIET

TEMPLATE_FILES = ("dvc.yaml", "params.yaml", "prefect.yaml", ".dvcignore", ".dvc/config")
INPUT_FOLDERS = ("data/videos", "data/questions", "data/features", "corrections")
IGNORED = {
    ".gitignore": "/.shrike/\n/studies/\n/data/*/*\n!/data/*/.gitkeep\n",
    ".dvc/.gitignore": "/config.local\n/tmp\n/cache\n",
}
STAND_IN = {"name": "shrike", "email": "shrike@localhost"}  # so that no git identity is needed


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
            author = "{name} <{email}>".format_map(STAND_IN).encode()
            porcelain.commit(
                repository, b"Make the workspace", author=author, committer=author, sign=False
            )
    return Workspace.open(root)


def start_dvc(
    root: Path, arguments: Sequence[str], log: IO[bytes], variables: Mapping[str, str], apart: bool
) -> subprocess.Popen[bytes]:
    """This environment's dvc, writing to `log`. `apart` gives it a session of its own."""
    # PREFECT__ names are a runner's word to its flow. A stage would take them as meant for it.
    inherited = {k: v for k, v in os.environ.items() if not k.startswith("PREFECT__")}
    path = os.pathsep.join([sysconfig.get_path("scripts"), *os.get_exec_path()])
    identity = _git_identity(root) if arguments[0] == "exp" else {}
    return subprocess.Popen(
        [sys.executable, "-P", "-m", "dvc", *arguments],
        cwd=root,
        env={**identity, **inherited, **QUIET, **variables, "PATH": path, "PYTHONUNBUFFERED": "1"},
        stdin=subprocess.DEVNULL,
        stdout=log,
        stderr=log,
        start_new_session=apart,
    )


def _git_identity(root: Path) -> dict[str, str]:
    """An experiment is a commit. These variables stand in for what the user has not set."""
    try:
        with Repo.discover(root) as repository:
            config = repository.get_config_stack()
    except NotGitRepository:
        raise InputError(f"Experiments need a git repository. Run `shrike init {root}`.") from None
    variables: dict[str, str] = {}
    for part, stand_in in STAND_IN.items():
        try:
            config.get(("user",), part)
        except KeyError:
            variables |= {f"GIT_{who}_{part.upper()}": stand_in for who in ("AUTHOR", "COMMITTER")}
    return variables
