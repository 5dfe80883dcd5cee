"""Run variants as DVC experiments, in a workspace of their own, so that the user's is untouched."""

import json
import os
import shutil
import subprocess
import sys
import uuid
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from dulwich.repo import Repo
from ruamel.yaml import YAML

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.recipe import with_whole_paths
from shrike_avqa.pipeline.data.videos import walk
from shrike_avqa.pipeline.settings import Settings, load_settings, read_yaml
from shrike_avqa.pipeline.study.catalogue import Variant
from shrike_avqa.pipeline.study.subset import write_subset
from shrike_avqa.pipeline.work.cache import WorkCache, make_key
from shrike_avqa.pipeline.workspace.create import complete_workspace, write_params
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.template import PACKAGES, TEMPLATE, code_digest
from shrike_avqa.pipeline.workspace.watch import watch_linked_folders

Metrics = dict[str, dict[str, Any]]  # by split, as in metrics.json
RESULTS = {"evaluate": "evaluation", "answer_directly": "direct", "localise_events": "events"}


class Laboratory:
    """studies/workspace, and in studies/runs each finished run's results.

    A run is named by its settings, data and code. So a study goes on where it was stopped, studies
    share the runs that they have in common, and a result is never one of something else.
    """

    def __init__(self, workspace: Workspace, subset: int) -> None:
        self._user, self._subset = workspace, subset
        self.folder = workspace.root / "studies"
        self._root = self.folder / "workspace"
        settings, cache = workspace.settings, WorkCache.default()
        self._paths = {
            "data.videos": str(workspace.videos),
            "data.questions": str(workspace.question_files),
            "data.features": str(workspace.imported_features),
        }
        inputs = [*map(Path, self._paths.values()), workspace.corrections]
        self._data = make_key([_digests(path, cache) for path in inputs])
        self._code = code_digest(*PACKAGES)
        features = with_whole_paths(settings.features)
        self._paths["features.vision"] = features.vision
        if features.vggish_weights:
            self._paths["features.vggish_weights"] = features.vggish_weights
        self._ready = False

    def changes(self, variant: Variant, seed: int) -> dict[str, Any]:
        """All that the run changes of the user's params.yaml. Raises if that is not valid."""
        seeds = {"train_graph.seed": seed, "train_answer.seed": seed}
        changes = self._paths | dict(variant.changes) | seeds
        model = self._settings(changes).annotate.model
        if model and Path(model).is_dir():
            changes["annotate.model"] = str(Path(model).resolve())
        return changes

    def run(self, variant: Variant, seed: int) -> Metrics:
        """The variant's metrics, from an earlier run if there was one."""
        changes = self.changes(variant, seed)
        settings = self._settings(changes).model_dump(mode="json", exclude={"run"})
        scope = self._subset if variant.subset else None
        name = make_key(settings, variant.stage, scope, self._data, self._code)[:16]
        kept = self.folder / "runs" / name
        if not kept.exists():
            self._prepare()
            if variant.subset:
                changes |= write_subset(self._user, self._subset, self._root / "data" / "subset")
            self._experiment(name, changes, variant.stage)
            partial = kept.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)
            shutil.copytree(self._root / "artifacts" / RESULTS[variant.stage], partial)
            shutil.copy(self._root / "params.yaml", partial)
            partial.rename(kept)
        metrics: Metrics = json.loads((kept / "metrics.json").read_bytes())
        return metrics

    def _settings(self, changes: Mapping[str, Any]) -> Settings:
        return load_settings(self._user.root / "params.yaml", changes)

    def _prepare(self) -> None:
        if self._ready:
            return
        self._root.mkdir(parents=True, exist_ok=True)
        graph = read_yaml(TEMPLATE / "dvc.yaml", "dvc.yaml")
        graph["stages"].update(read_yaml(Path(__file__).with_name("stages.yaml"), "stages.yaml"))
        YAML().dump(graph, self._root / "dvc.yaml")
        shutil.copy(self._user.root / "params.yaml", self._root)
        shutil.rmtree(self._root / "corrections", ignore_errors=True)
        shutil.copytree(self._user.corrections, self._root / "corrections")
        complete_workspace(self._root)
        watch_linked_folders(self._root, self._user.videos)
        with Repo(self._root) as repository:  # DVC commits each experiment, and needs an author.
            config = repository.get_config()
            config.set("user", "name", "shrike")
            config.set("user", "email", "shrike@localhost")
            config.write_to_path()
        self._ready = True

    def _experiment(self, name: str, changes: Mapping[str, Any], stage: str) -> None:
        write_params(self._user.root / "params.yaml", changes, self._root / "params.yaml")
        # A run that was killed may have taken the bare name.
        command = ["-m", "dvc", "exp", "run", "--name", f"{name}-{uuid.uuid4().hex[:4]}", stage]
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
        log = self.folder / "last-run.log"
        with log.open("wb") as output:
            status = subprocess.call(
                [sys.executable, *command],
                cwd=self._root,
                env=os.environ | {"PATH": path},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        if status:
            ending = "\n".join(log.read_text(errors="replace").strip().splitlines()[-20:])
            raise InputError(f"A run failed; the finished ones are kept. {log} ends:\n{ending}")


def _digests(path: Path, cache: WorkCache) -> list[tuple[str, str]]:
    files = [path] if path.is_file() else [file for file in walk(path) if file.is_file()]
    return [(file.name, cache.digest(file)) for file in files]
