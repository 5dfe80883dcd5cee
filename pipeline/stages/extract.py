"""Stage `extract`: run the frozen encoders over each clip."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from shrike_avqa.features.settings import FeatureSettings
from shrike_avqa.features.stored import FeatureHeader, Recipe, features_to_bytes
from shrike_avqa.pipeline.data.manifest import clip_sources, read_manifest
from shrike_avqa.pipeline.data.npy import import_features
from shrike_avqa.pipeline.data.recipe import recipe_of
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.work.process import process
from shrike_avqa.pipeline.work.step import Item, Step
from shrike_avqa.pipeline.workspace.paths import Workspace

if TYPE_CHECKING:
    from shrike_avqa.features.extractor import Extractor

VERSION = 1  # Raise it when a change to the encoders changes the features.


class ExtractStep(Step):
    """Its result is the feature file."""

    name = "extract"

    settings: FeatureSettings
    recipe: Recipe

    def identity(self) -> object:
        return VERSION, self.recipe.model_dump(), self.settings.precision

    @cached_property
    def extractor(self) -> "Extractor":
        from shrike_avqa.device import choose_device
        from shrike_avqa.features.extractor import Extractor

        batch = None if self.run.frame_batch == "auto" else self.run.frame_batch
        return Extractor(self.settings, choose_device(self.run.device), batch)

    def compute(self, items: Sequence[Item]) -> Iterator[bytes]:
        extractor = self.extractor
        precision = str(extractor.dtype).removeprefix("torch.")
        videos = extractor.extract(Path(item.path) for item in items)
        for item, features in zip(items, videos, strict=True):
            header = FeatureHeader(
                key=item.key, recipe=self.recipe, precision=precision, device=extractor.device.type
            )
            yield features_to_bytes(features, header)


def run(workspace: Workspace, monitor: Monitor) -> None:
    """Write features/<id>.safetensors."""
    settings = workspace.settings

    def publish(id: str, result: bytes) -> None:
        workspace.artifact("features", f"{id}.safetensors").write_bytes(result)

    if settings.features.imported:
        import_features(workspace, publish, monitor)
        return
    manifest = read_manifest(workspace)
    recipe = recipe_of(settings.features, manifest.sampling)
    step = ExtractStep(run=settings.run, settings=settings.features, recipe=recipe)
    items = step.items(clip_sources(workspace, manifest))
    process(step, items, lambda item, result: publish(item.id, result), monitor, workspace.root)
