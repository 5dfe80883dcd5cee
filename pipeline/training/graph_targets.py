"""Annotations as the decoder's targets."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
import torch

from shrike_avqa.annotation.backends.registry import AnnotatorInfo
from shrike_avqa.annotation.quality import unnumbered
from shrike_avqa.annotation.schema import Annotation
from shrike_avqa.annotation.vocabulary import PREDICATES, SCENE, Triplet
from shrike_avqa.errors import InputError
from shrike_avqa.models.graph_loss import GraphTargets


class Encoded(NamedTuple):
    """The targets, and what went into them."""

    targets: GraphTargets
    annotators: list[AnnotatorInfo]
    corrected_segments: int
    cut_triplets: int


def _importance(triplet: Triplet) -> tuple[int, Triplet]:
    """The order in which triplets are kept: who plays what, where it is, and then the pairs."""
    if triplet.predicate in ("play", "hold"):
        return 0, triplet
    return (1 if triplet.object == SCENE else 2 if triplet.predicate == "louder" else 3), triplet


def encode_graphs(
    annotations: Iterable[Annotation], objects: Sequence[str], shape: tuple[int, int, int]
) -> Encoded:
    """Targets of `shape`: videos, segments and queries. Failed segments are masked."""
    things = {name: number for number, name in enumerate(objects, 1)}
    triplets, mask = np.zeros((*shape, 3), np.int64), np.zeros(shape[:2], bool)
    annotators: dict[AnnotatorInfo, None] = {}
    corrected = cut = 0
    for video, annotation in enumerate(annotations):
        for place, segment in enumerate(annotation.segments[: shape[1]]):
            graph = sorted(unnumbered(segment.triplets), key=_importance)
            mask[video, place] = segment.status == "ok"
            corrected += segment.corrected
            cut += len(graph[shape[2] :])
            if annotation.annotator and segment.status == "ok" and not segment.corrected:
                annotators[annotation.annotator] = None
            try:
                for slot, (s, p, o) in enumerate(graph[: shape[2]]):
                    triplets[video, place, slot] = things[s], PREDICATES.index(p) + 1, things[o]
            except (KeyError, ValueError):
                raise InputError(
                    f"The annotation of {annotation.video_id} has `{s} {p} {o}`, which is outside "
                    "annotate.instruments. Run `dvc repro annotate`."
                ) from None
    targets = GraphTargets(torch.from_numpy(triplets), torch.from_numpy(mask))
    return Encoded(targets, [*annotators], corrected, cut)
