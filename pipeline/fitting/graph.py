"""Stage 1: fit the scene-graph decoder to the annotations of a set of videos."""

import hashlib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from shrike_avqa.annotation.quality import unnumbered
from shrike_avqa.annotation.schema import Annotation, AnnotatorInfo
from shrike_avqa.annotation.vocabulary import PREDICATES, SCENE, Triplet
from shrike_avqa.errors import InputError
from shrike_avqa.models.graph_decoder import GraphDecoder, GraphSizes
from shrike_avqa.models.graph_loss import GraphTargets
from shrike_avqa.models.tables import hold_if_it_fits
from shrike_avqa.models.training.graph_task import GraphTask
from shrike_avqa.pipeline.data.cards import DecoderCard
from shrike_avqa.pipeline.data.graphs import Graphs
from shrike_avqa.pipeline.fitting.feature_set import FeatureSet, Recording
from shrike_avqa.pipeline.fitting.networks import choose_runtime
from shrike_avqa.pipeline.fitting.resumable import fit_resumably
from shrike_avqa.pipeline.work.display import Display, counted
from shrike_avqa.pipeline.workspace.code import code_digest
from shrike_avqa.pipeline.workspace.paths import Workspace

CODE = code_digest(__name__)  # as it was imported
HELD_OUT_EVERY = 10
LEAST_FILLED = 0.05  # the share of the training segments that must have a triplet


class Encoded(NamedTuple):
    """The targets, and what went into them."""

    targets: GraphTargets
    segments: list[int]  # of each video
    annotators: list[AnnotatorInfo]
    corrected_segments: int
    cut_triplets: int


def train_decoder(
    workspace: Workspace,
    features: FeatureSet,
    train: set[str],
    val: set[str],
    curves: Path,
    display: Display,
) -> tuple[GraphDecoder, DecoderCard]:
    """Fit a decoder to the graphs of the `train` videos, and keep the best epoch on `val`."""
    settings, graphs = workspace.settings, Graphs(workspace)
    for stray in graphs.strays:
        display.say(f"train_graph: {stray} corrects no video that is here, and is not used.")
    fitted, held_out = _hold_out(
        sorted(id for id in train if id in graphs), sorted(id for id in val - train if id in graphs)
    )
    ids, objects = [*fitted, *held_out], settings.annotate.vocabulary.objects
    shape = (len(ids), settings.clip.segments, settings.train_graph.queries)
    encoded = encode_graphs(map(graphs.read, ids), objects, shape)
    filled = int(encoded.targets.triplets[: len(fitted)].flatten(2).any(dim=-1).sum())
    if filled <= LEAST_FILLED * (total := sum(encoded.segments[: len(fitted)])):
        raise InputError(
            f"Only {filled:,} of the training videos' {total:,} segments have a scene graph with "
            "anything in it. See why with `shrike inspect`, bring graphs in with "
            "`shrike correct --from DIR`, or set model.scene_graph to false."
        )
    if cut := encoded.cut_triplets:
        display.say(
            f"train_graph: cut {counted(cut, 'triplet')} past train_graph.queries a segment"
        )

    runtime = choose_runtime(settings.run, settings.train_graph)
    recordings = [Recording(id, id) for id in ids]
    reader = features.tables(recordings, settings.clip.segments, runtime.device)[1]
    segments = hold_if_it_fits(reader, len(ids))
    torch.manual_seed(settings.train_graph.seed)
    sizes = GraphSizes(settings.clip.segments, len(objects), len(PREDICATES))
    decoder = GraphDecoder(settings.model, settings.train_graph, features.widths, sizes)
    task = GraphTask(decoder, settings.train_graph, segments, encoded.targets, len(fitted), runtime)
    inputs = (
        repr((settings.model, settings.train_graph, objects, len(fitted))),
        features.fingerprint(recordings),
        CODE,
        [hashlib.sha256(part.numpy().tobytes()).hexdigest() for part in encoded.targets],
    )
    run = fit_resumably(task, settings.train_graph, runtime, inputs, curves, display)
    if run.history[run.best_epoch].get("recall") == 0:
        display.say(
            "train_graph: the decoder finds none of the validation triplets. It needs more videos, "
            "or more steps: raise train_graph.epochs and decay_every, or lower its batch_size."
        )
    return decoder, DecoderCard(
        model=settings.model,
        settings=settings.train_graph,
        widths=features.widths,
        recipe=features.recipe,
        segments=sizes.segments,
        objects=objects,
        predicates=PREDICATES,
        annotators=encoded.annotators,
        corrected_segments=encoded.corrected_segments,
        cut_triplets=cut,
        run=run,
    )


def _hold_out(train: Sequence[str], unseen: Sequence[str]) -> tuple[Sequence[str], Sequence[str]]:
    """MUSIC-AVQA is split by question, so it may have few validation videos that are not also
    training videos. Then every tenth training video is held out with them."""
    if len(unseen) >= min(100, len(train) // (2 * HELD_OUT_EVERY)):
        return train, unseen
    taken = train[::HELD_OUT_EVERY]
    return sorted({*train} - {*taken}), [*unseen, *taken]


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
    segments, corrected, cut = [], 0, 0
    for video, annotation in enumerate(annotations):
        segments.append(len(sampled := annotation.sampled(shape[1])))
        for place, segment in enumerate(sampled):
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
    return Encoded(targets, segments, [*annotators], corrected, cut)
