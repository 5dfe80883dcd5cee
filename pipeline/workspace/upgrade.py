"""Bring a workspace of release 0.1.0 up to date, once, keeping all that its user changed."""

import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shrike_avqa.pipeline.workspace.code import code_digest
from shrike_avqa.pipeline.workspace.paths import Workspace, entry_name
from shrike_avqa.pipeline.workspace.settings import TEMPLATE, read_yaml, write_yaml

LINKS = ".shrike/code"  # through which that release's stages depended on their code
OLD_DEPS = (LINKS, "${data.", "artifacts/questions")
OLD_HEADING = "Each stage depends on its own code, through the links in .shrike/code."
NEW_HEADING = "`stamp` notes each stage's code and the user's files, and the stage depends on that."
IMPORT_PENDING = "import-pending"  # a private file, while the work cache may lack the artifacts


def upgrade(workspace: Workspace) -> bool:
    """Whether there was anything to do. dvc.yaml comes last, so a stopped upgrade starts again."""
    root, path = workspace.root, workspace.root / "dvc.yaml"
    is_old, may_write = LINKS.encode() in path.read_bytes(), os.access(root, os.W_OK)
    # In a checkout, `git pull` has brought the new dvc.yaml, and only the links tell.
    if may_write and (is_old or (root / LINKS / "pipeline").is_symlink()):
        workspace.private(IMPORT_PENDING).touch()
    if not (may_write and is_old):
        return False
    graph = read_yaml(path.read_text("utf-8").replace(OLD_HEADING, NEW_HEADING), "dvc.yaml")
    # The dvc that called us may have read the old file, and stops at a dependency that is missing.
    deps = [str(dep) for stage in graph["stages"].values() for dep in stage.get("deps", ())]
    shutil.rmtree(root / LINKS, ignore_errors=True)
    for dep in sorted((dep for dep in deps if dep.startswith(LINKS)), reverse=True):
        (root / dep).parent.mkdir(parents=True, exist_ok=True)
        if not (root / dep).exists():
            (root / dep).write_text(code_digest(__name__))

    if (deployment := root / "prefect.yaml").exists():
        old, new = b" pipeline.orchestration.", b" shrike_avqa.pipeline.orchestration."
        deployment.write_bytes(deployment.read_bytes().replace(old, new))
    # Its corrections are of the segments, and would be lost among graphs of every second.
    add_new_settings(root / "params.yaml", {"annotate.steps": "segments"})
    _renew_stages(graph["stages"], workspace)
    write_yaml(graph, path)
    return True


def add_new_settings(path: Path, instead: Mapping[str, str] | None = None) -> None:
    """Write out the defaults that a params.yaml lacks, since DVC sets and tracks no others."""
    document, before = (read_yaml(path, str(path)) for _ in range(2))
    for name, defaults in read_yaml(TEMPLATE / "params.yaml", "params.yaml").items():
        if (section := document.get(name)) is None:
            document[name] = defaults
            continue
        for place, key in enumerate(defaults):
            if key not in section:
                comment = defaults.ca.items.get(key, [None] * 3)[2]
                note = comment.value.partition("\n")[0] if comment else None
                value = (instead or {}).get(f"{name}.{key}", defaults[key])
                section.insert(min(place, len(section)), key, value, note or None)
    if document != before:
        write_yaml(document, path)


def _renew_stages(stages: Any, workspace: Workspace) -> None:
    current = read_yaml(TEMPLATE / "dvc.yaml", "dvc.yaml")["stages"]
    stages.pop("link_code", None)
    stages.insert(0, "stamp", current["stamp"])
    workspace.artifact("stamps").mkdir(parents=True, exist_ok=True)
    for name, stage in stages.items():
        if name == "stamp" or "deps" not in stage:
            continue
        new = current.get(name, {})
        # The release added each linked video folder to `clip`, by its whole path.
        gone = (*OLD_DEPS, "/" if name == "clip" else LINKS) if new else LINKS
        for part in sorted({"deps", *new} & {"deps", "params", "outs"}):
            entries = stage.setdefault(part, [])  # Changed in place, it keeps its comments.
            for dep in [dep for dep in entries if part == "deps" and dep.startswith(gone)]:
                entries.remove(dep)
            named = set(map(entry_name, entries))
            for place, entry in enumerate(new.get(part, ())):
                if entry not in named:
                    entries.insert(min(place, len(entries)), entry)
        for dep in new.get("deps", ()):  # `dvc repro --downstream` does not make these first.
            if dep.startswith(("artifacts/stamps/", "artifacts/training_")):
                (workspace.root / dep).touch()
