"""The videos that a workspace has, and the files that it turned away."""

import json

from shrike_avqa.pipeline.data.manifest import ClipEntry, Rejected, clip_path, read_manifest
from shrike_avqa.pipeline.data.videos import ids_in
from shrike_avqa.pipeline.report.media import Footage
from shrike_avqa.pipeline.workspace.paths import Workspace


class Library:
    """With imported features there may be no clips, or clips of only some videos."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.clips: dict[str, ClipEntry] = {}
        self.rejected: list[Rejected] = []
        if workspace.artifact("clips", "manifest.json").exists():
            manifest = read_manifest(workspace)
            self.clips, self.rejected = manifest.videos, [*manifest.rejected]
        if (unimported := workspace.artifact("features", "rejected.json")).exists():
            reasons = json.loads(unimported.read_bytes())
            self.rejected += [Rejected(source=id, reason=why) for id, why in reasons.items()]
        self.ids = sorted({*self.clips, *ids_in(workspace.artifact("features"), ".safetensors")})

    def footage(self, id: str) -> Footage | None:
        """A video's clip, if it has one."""
        entry = self.clips.get(id)
        return Footage(entry, clip_path(self._workspace, id)) if entry else None
