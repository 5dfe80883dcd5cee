"""What most commands begin and end with."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from shrike_avqa.errors import InputError

if TYPE_CHECKING:
    from shrike_avqa.pipeline.workspace.paths import Workspace

UPGRADED = "Upgraded this workspace's dvc.yaml, params.yaml and prefect.yaml. Commit them."


def open_here(otherwise: str = "") -> Workspace:
    """The workspace that we are in, upgraded if an earlier release made it."""
    from shrike_avqa.pipeline.workspace.paths import Workspace, find_root
    from shrike_avqa.pipeline.workspace.upgrade import upgrade

    if otherwise and not find_root(Path.cwd()):
        raise InputError(otherwise)
    if upgrade(workspace := Workspace.open()):  # That changes no setting's value.
        say(UPGRADED)
    return workspace


def say(text: str) -> None:
    """A line on standard error."""
    from shrike_avqa.pipeline.work.display import Terminal

    Terminal().say(text)
