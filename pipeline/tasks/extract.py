"""Run the frozen encoders over each clip."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load

from shrike_avqa.features.settings import FeatureSettings, Sampling
from shrike_avqa.features.stored import FeatureHeader, Recipe, features_to_bytes
from shrike_avqa.pipeline.data.manifest import ClipEntry, released_samplings
from shrike_avqa.pipeline.data.recipe import encoders_of
from shrike_avqa.pipeline.work.cache import make_key
from shrike_avqa.pipeline.work.task import Item, VideoTask

if TYPE_CHECKING:
    from shrike_avqa.features.extractor import Extractor

NOT_FINITE = "its features are not finite; check the weights, or set features.precision to fp32"


class ExtractTask(VideoTask):
    """Its result is the feature file."""

    name = "extract"

    settings: FeatureSettings
    recipe: Recipe

    def identity(self) -> object:
        return self.recipe.model_dump(), self.settings.precision

    def clip_items(self, clips: Mapping[Path, ClipEntry], sampling: Sampling) -> list[Item]:
        """An item for each clip's file, which is named for its video."""
        sources = [(path.stem, path, c.content(sampling.of_clips)) for path, c in clips.items()]
        items, former = self.items(sources), []
        for released in released_samplings(sampling):  # These are release 0.1.0's keys.
            recipe = self.recipe.model_dump() | {"segments": released["segments"]}
            task = make_key(self.name, (recipe.pop("version"), recipe, self.settings.precision))
            former.append([make_key(task, clip.content(released)) for clip in clips.values()])
        return [item._replace(former=keys) for item, *keys in zip(items, *former, strict=True)]

    def is_unchanged(self, item: Item) -> bool:
        return encoders_of(self.settings).items() <= dict(self.recipe).items()

    def inherits(self, item: Item, result: bytes) -> bool:
        return _is_finite(load(result).values())

    @cached_property
    def extractor(self) -> "Extractor":
        from shrike_avqa.device import choose_device
        from shrike_avqa.features.extractor import Extractor

        batch = None if self.run.frame_batch == "auto" else self.run.frame_batch
        return Extractor(self.settings, choose_device(self.run.device), batch)

    def compute(self, items: Sequence[Item]) -> Iterator[bytes | str]:
        extractor = self.extractor
        precision = str(extractor.dtype).removeprefix("torch.")
        videos = extractor.extract(Path(item.path) for item in items)
        for item, features in zip(items, videos, strict=True):
            header = FeatureHeader(
                key=item.key, recipe=self.recipe, precision=precision, device=extractor.device.type
            )
            yield features_to_bytes(features, header) if _is_finite(features) else NOT_FINITE


def _is_finite(arrays: Iterable[NDArray[np.float16]]) -> bool:
    return all(np.isfinite(array).all() for array in arrays)
