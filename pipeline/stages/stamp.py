"""Stage `stamp`: note, for each stage, the code and the user's files that it depends on.

DVC watches these notes. By itself it sees neither installed code nor the inside of linked folders.
"""

import json
import os
import shutil
from collections.abc import Callable
from operator import attrgetter
from pathlib import Path

from pydantic_core import to_jsonable_python

from shrike_avqa.pipeline.data.cards import network_code
from shrike_avqa.pipeline.data.videos import digest_sources, files_at, find_videos
from shrike_avqa.pipeline.work.cache import WorkCache, make_key
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor
from shrike_avqa.pipeline.workspace.code import code_digest
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.settings import write_params
from shrike_avqa.pipeline.workspace.upgrade import LINKS

OVERRIDES_VARIABLE = "SHRIKE_OVERRIDES"  # a deployment's, as JSON, for its copy of a workspace
READS = {
    "clip": ["videos"],
    "annotate": ["annotator"],
    "extract": ["encoders", "imported features"],
    "encode_questions": ["questions", "encoders"],
    "train_graph": ["corrections"],
    "train_answer": ["network", "corrections"],
    "evaluate": ["corrections"],
    "report": ["corrections"],
    "answer_directly": ["annotator"],
    "read_graphs": ["questions", "corrections"],
    "localise_events": ["questions", "corrections"],
}


def run(workspace: Workspace, display: Display, _: Executor) -> None:
    """Write stamps/<stage>.json."""
    shutil.rmtree(workspace.root / LINKS, ignore_errors=True)
    if workspace.root != workspace.home and (overrides := os.environ.get(OVERRIDES_VARIABLE)):
        params = workspace.root / "params.yaml"
        write_params(params, json.loads(overrides), params)
        workspace = Workspace.open(workspace.root)
    for stage in workspace.stages:
        if stage != "stamp":
            write_stamp(workspace, stage)


def write_stamp(workspace: Workspace, stage: str) -> dict[str, str]:
    """Write a stage's stamp, and return it."""
    stamp, path = stamp_of(workspace, stage), workspace.artifact("stamps", f"{stage}.json")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(stamp, indent=2) + "\n")
    return stamp


def stamp_of(workspace: Workspace, stage: str) -> dict[str, str]:
    """Digests, which hold no path of this machine and no secret."""
    settings, cache = workspace.settings, WorkCache.default()
    features = settings.features

    def local(*names: str | None) -> object:
        paths = (workspace.home / Path(name).expanduser() for name in names if name)
        return [cache.digest_all(path) for path in paths]

    def below(folder: Path) -> object:
        return [(str(path.relative_to(folder)), cache.digest(path)) for path in files_at(folder)]

    readers: dict[str, Callable[[], object]] = {
        "videos": lambda: _videos(workspace.videos),
        "questions": lambda: below(workspace.question_files),
        "corrections": lambda: below(workspace.corrections),
        "imported features": lambda: features.imported and below(workspace.imported_features),
        "encoders": lambda: local(features.vision, features.vggish_weights),
        "annotator": lambda: local(settings.annotate.model, settings.annotate.detector),
        "network": lambda: network_code(workspace),
    }
    # With the defaults of those that params.yaml leaves out, which DVC does not see.
    values = [attrgetter(name)(settings) for name in workspace.stages[stage].params]
    return {
        "code": code_digest(f"{__package__}.{stage}"),
        "settings": make_key(to_jsonable_python(values)),
        **{name: make_key(readers[name]()) for name in READS.get(stage, ())},
    }


def _videos(folder: Path) -> object:
    videos, refused = find_videos(folder)
    sources, unreadable = digest_sources(videos)
    digests = {path: digest for _, path, digest in sources} | refused | unreadable
    return sorted((str(path.relative_to(folder)), digest) for path, digest in digests.items())
