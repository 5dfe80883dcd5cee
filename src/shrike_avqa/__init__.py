"""Music videos in, scene graphs and answers out. docs/python.md shows each of these names."""

from typing import TYPE_CHECKING

from shrike_avqa.startup import import_cleanly

if TYPE_CHECKING:
    from shrike_avqa.annotation.schema import Annotation
    from shrike_avqa.errors import InputError
    from shrike_avqa.models.batches import Questions, Triplets, Videos
    from shrike_avqa.models.settings import Sizes
    from shrike_avqa.pipeline.api import annotate, ask, load_model, open_workspace
    from shrike_avqa.pipeline.fitting.samples import collate
    from shrike_avqa.pipeline.inference.answers import Answer
    from shrike_avqa.pipeline.inference.model import Model
    from shrike_avqa.pipeline.scoring.predictions import Score, score

__all__ = [
    "Annotation", "Answer", "InputError", "Model", "Questions", "Score", "Sizes", "Triplets",
    "Videos", "annotate", "ask", "collate", "load_model", "open_workspace", "score",
]  # fmt: skip
_HOMES = {
    "annotation.schema": ["Annotation"],
    "errors": ["InputError"],
    "models.batches": ["Questions", "Triplets", "Videos"],
    "models.settings": ["Sizes"],
    "pipeline.api": ["annotate", "ask", "load_model", "open_workspace"],
    "pipeline.fitting.samples": ["collate"],
    "pipeline.inference.answers": ["Answer"],
    "pipeline.inference.model": ["Model"],
    "pipeline.scoring.predictions": ["Score", "score"],
}


if not TYPE_CHECKING:  # A type checker would take any name for one of ours.

    def __getattr__(name: str) -> object:
        """Each name is imported at its first use, so that importing the package is quick."""
        for module, names in _HOMES.items():
            if name in names:
                return getattr(import_cleanly(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
