"""The Python API. It prints nothing, and imports torch only for what needs it."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from shrike_avqa.annotation.schema import Annotation
from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.graphs import Graphs
from shrike_avqa.pipeline.work.display import Display, Terminal
from shrike_avqa.pipeline.workspace.paths import Workspace, find_root
from shrike_avqa.pipeline.workspace.settings import preset_settings

if TYPE_CHECKING:
    from shrike_avqa.features.stored import VideoFeatures
    from shrike_avqa.pipeline.fitting.networks import Builder
    from shrike_avqa.pipeline.fitting.samples import QuestionDataset
    from shrike_avqa.pipeline.inference.answers import Answer, Reader
    from shrike_avqa.pipeline.inference.model import Model


def load_model(
    folder: str | Path | None = None,
    *,
    network: str | Builder | None = None,
    device: str | None = None,
    progress: bool = False,
) -> Model:
    """A copy of artifacts/answer_model; by default, that of the workspace that we are in.

    A model of a user's own network needs its class, or its name, as `network`, unless that
    workspace's params.yaml names it. `progress` shows the work on each video.
    """
    if not isinstance(network, str | type | None):
        raise InputError("network must be a class, or its name, and not an instance of it.")
    here = Workspace.open() if find_root(Path.cwd()) else None
    if folder is None and here is None:
        raise InputError("Name a trained model's folder (--model DIR), or go to a workspace.")
    path = Path(folder) if folder else Workspace.open().made("train_answer", "answer_model")
    run = preset_settings("paper", {"run.device": str(device)} if device else {}).run
    run = here.settings.run if here and not device else run

    from shrike_avqa.pipeline.fitting.networks import import_network, load_trained, own_network
    from shrike_avqa.pipeline.inference.model import Model

    if isinstance(network, str):
        roots = (here.root if here else None, find_root(path))
        network = import_network(network, [Path.cwd(), *filter(None, roots)])
    own = network or (own_network(here, path) if here else None)
    annotator = here.settings.annotate if here and not here.came_with(path) else None
    display = Terminal() if progress else Display()
    return Model(load_trained(path, run, own), run, display, annotator)


def model_here() -> Path | None:
    """The trained model of the workspace that we are in, if there are both."""
    from shrike_avqa.pipeline.data.cards import CARD_FILE

    folder = Workspace.open().artifact("answer_model") if find_root(Path.cwd()) else None
    return folder if folder and (folder / CARD_FILE).exists() else None


def load_reader(progress: bool = False) -> Reader:
    """What answers with no model: `zero_shot`, as this workspace or else `laptop` sets it."""
    from shrike_avqa.pipeline.inference.answers import Reader

    here = Workspace.open() if find_root(Path.cwd()) else None
    display = Terminal() if progress else Display()
    if here and here.settings.annotate.backend == "zero_shot":
        return Reader(here.settings, display, here)
    return Reader(preset_settings("laptop"), display)


def ask(video: str | Path, question: str, *, model: str | Path | None = None) -> Answer:
    """Put one question to a model, by default this workspace's; with none, to the graphs."""
    if folder := model or model_here():
        return load_model(folder).ask(video, question)
    return load_reader().ask(video, [question])[0]


def annotate(video: str | Path, settings: Mapping[str, Any] | None = None) -> Annotation:
    """A video's scene graphs, by the `laptop` preset, with any `settings` by their dotted names."""
    from shrike_avqa.pipeline.tasks.single import annotate_clip, clipped

    changes = {k: str(v) if isinstance(v, Path) else v for k, v in (settings or {}).items()}
    laptop, silent = preset_settings("laptop", changes), Display()
    with clipped(Path(video), laptop.clip.sampling, laptop.run, silent) as clip:
        return annotate_clip(Path(video), clip, laptop.annotate, laptop.run, silent)


class Artifacts:
    """What a workspace's stages have made. Ids are matched as in question files."""

    def __init__(self, workspace: Workspace) -> None:
        self.root, self._workspace, self._graphs = workspace.root, workspace, Graphs(workspace)

    @property
    def videos(self) -> list[str]:
        """The ids of those that have graphs or features."""
        return list(self._graphs.ids)

    def graphs(self, video: str) -> Annotation:
        """Its scene graphs, with any correction laid over them."""
        return self._graphs.read(self._graphs.find(str(video)))

    def features(self, video: str) -> VideoFeatures:
        """Its arrays, in fp16, with a row a step."""
        from shrike_avqa.features.stored import read_features

        name = f"{self._graphs.ids.require(str(video), 'the features')}.safetensors"
        return read_features(self._workspace.made("extract", "features", name))

    def dataset(self, split: str, *, triplets: bool = False) -> QuestionDataset:
        """For a `DataLoader` with `collate`. `triplets` runs the trained decoder on each item."""
        from shrike_avqa.pipeline.fitting.samples import QuestionDataset

        return QuestionDataset(self._workspace, split, triplets)


def open_workspace(folder: str | Path = ".") -> Artifacts:
    """The workspace at `folder`, for reading. Open it again after a run."""
    if not Path(folder).is_dir():
        raise InputError(f"There is no folder {folder}.")
    return Artifacts(Workspace.open(Path(folder)))
