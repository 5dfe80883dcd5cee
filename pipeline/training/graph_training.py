"""Stage 1 on a set of videos."""

import hashlib
from collections.abc import Sequence
from pathlib import Path

import torch

from shrike_avqa.annotation.vocabulary import PREDICATES
from shrike_avqa.errors import InputError
from shrike_avqa.models.graph_decoder import GraphDecoder, GraphSizes
from shrike_avqa.models.tables import hold_if_it_fits
from shrike_avqa.models.training.graph_task import GraphTask
from shrike_avqa.pipeline.data.graphs import Graphs
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.terminal import counted
from shrike_avqa.pipeline.training.cards import DecoderCard
from shrike_avqa.pipeline.training.feature_set import FeatureSet, Recording
from shrike_avqa.pipeline.training.fitting import fit_resumably
from shrike_avqa.pipeline.training.graph_targets import encode_graphs
from shrike_avqa.pipeline.training.networks import choose_runtime
from shrike_avqa.pipeline.workspace.paths import Workspace

HELD_OUT_EVERY = 10


def train_decoder(
    workspace: Workspace,
    features: FeatureSet,
    train: set[str],
    val: set[str],
    curves: Path,
    monitor: Monitor,
) -> tuple[GraphDecoder, DecoderCard]:
    """Fit a decoder to the graphs of the `train` videos, and keep the best epoch on `val`."""
    settings, graphs = workspace.settings, Graphs(workspace)
    for stray in graphs.strays:
        monitor.say(f"train_graph: {stray} corrects no video that is here, and is not used.")
    fitted, held_out = _hold_out(
        sorted(id for id in train if id in graphs), sorted(id for id in val - train if id in graphs)
    )
    ids, objects = [*fitted, *held_out], settings.annotate.vocabulary.objects
    shape = (len(ids), features.recipe.segments, settings.train_graph.queries)
    encoded = encode_graphs(map(graphs.read, ids), objects, shape)
    if not encoded.targets.mask[: len(fitted)].any():
        raise InputError(
            "No training video has a scene graph. See why with `shrike inspect`, bring graphs in "
            "with `shrike correct --from DIR`, or set model.scene_graph to false."
        )
    if cut := encoded.cut_triplets:
        monitor.say(
            f"train_graph: cut {counted(cut, 'triplet')} past train_graph.queries a segment"
        )

    runtime = choose_runtime(settings.run, settings.train_graph)
    recordings = [Recording(id, id) for id in ids]
    segments = hold_if_it_fits(features.tables(recordings, runtime.device)[1], len(ids))
    torch.manual_seed(settings.train_graph.seed)
    sizes = GraphSizes(features.recipe.segments, len(objects), len(PREDICATES))
    decoder = GraphDecoder(settings.model, settings.train_graph, features.widths, sizes)
    task = GraphTask(decoder, settings.train_graph, segments, encoded.targets, len(fitted), runtime)
    inputs = (
        repr((settings.model, settings.train_graph, objects, len(fitted))),
        features.fingerprint(recordings),
        [hashlib.sha256(part.numpy().tobytes()).hexdigest() for part in encoded.targets],
    )
    run = fit_resumably(task, settings.train_graph, runtime, inputs, curves, monitor)
    if run.history[run.best_epoch].get("recall") == 0:
        monitor.say(
            "train_graph: the decoder finds none of the validation triplets. It needs more videos, "
            "or more steps: raise train_graph.epochs and decay_every, or lower its batch_size."
        )
    return decoder, DecoderCard(
        model=settings.model,
        settings=settings.train_graph,
        widths=features.widths,
        recipe=features.recipe,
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
