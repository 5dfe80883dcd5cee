"""What most commands begin and end with."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from shrike_avqa.pipeline.workspace.paths import Workspace

UPGRADED = "Upgraded this workspace's dvc.yaml, params.yaml and prefect.yaml. Commit them."


def open_here() -> Workspace:
    """The workspace that we are in, upgraded if an earlier release made it."""
    from shrike_avqa.pipeline.workspace.paths import Workspace
    from shrike_avqa.pipeline.workspace.upgrade import upgrade

    if upgrade(workspace := Workspace.open()):  # That changes no setting's value.
        say(UPGRADED)
    return workspace


def say(text: str) -> None:
    """A line on standard error."""
    from shrike_avqa.pipeline.work.display import Terminal

    Terminal().say(text)
