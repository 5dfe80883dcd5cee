"""Stage `localise_events`: train and test on AVE, with the scene-graph features on or off."""

import json
from collections.abc import Sequence

import torch

from shrike_avqa.errors import InputError
from shrike_avqa.models.events import EventLocaliser
from shrike_avqa.models.tables import held_triplets, hold_if_it_fits
from shrike_avqa.models.training.event_task import Events, EventTask
from shrike_avqa.pipeline.data.ave import Event, read_ave
from shrike_avqa.pipeline.data.recipe import recipe_of
from shrike_avqa.pipeline.fitting.feature_set import FeatureSet, Recording
from shrike_avqa.pipeline.fitting.graph import train_decoder
from shrike_avqa.pipeline.fitting.networks import choose_runtime
from shrike_avqa.pipeline.fitting.resumable import fit_resumably
from shrike_avqa.pipeline.scoring.accuracy import Tally
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor
from shrike_avqa.pipeline.workspace.code import code_digest
from shrike_avqa.pipeline.workspace.paths import Workspace

AVE_SECONDS = 10


def run(workspace: Workspace, display: Display, _: Executor) -> None:
    """Write events/metrics.json. The localiser is fitted on `train_answer`'s schedule."""
    settings, listed = workspace.settings, read_ave(workspace.question_files)
    recipe = recipe_of(settings.features, settings.clip)
    features = FeatureSet(workspace.made("extract", "features"), recipe)
    splits = {
        name: [e._replace(video_id=id) for e in events if (id := features.ids.find(e.video_id))]
        for name, events in listed.items()
    }
    for name, events in splits.items():
        if not events:
            raise InputError(f"No video of AVE's {name} split is in {workspace.videos}.")
        if lacking := len(listed[name]) - len(events):
            display.say(f"{name}: {lacking:,} of {len(listed[name]):,} samples have no video.")
    ids = {name: {event.video_id for event in events} for name, events in splits.items()}

    decoder = card = None
    if settings.model.scene_graph:
        curves = workspace.artifact("curves", "event_graph")
        decoder, card = train_decoder(
            workspace, features, ids["train"], ids["val"], curves, display
        )
    runtime = choose_runtime(settings.run, settings.train_answer)
    rows = {id: row for row, id in enumerate(sorted(set[str]().union(*ids.values())))}
    recordings = [Recording(id, id) for id in rows]
    videos, segments = features.tables(recordings, settings.clip.segments, runtime.device)
    names = sorted({event.name for events in listed.values() for event in events})

    def labelled(events: Sequence[Event]) -> Events:
        labels = torch.zeros(len(events), recipe.steps, dtype=torch.long)  # 0 is background.
        for row, event in enumerate(events):
            labels[row, event.start : event.end] = names.index(event.name) + 1
        return Events(torch.tensor([rows[event.video_id] for event in events]), labels)

    torch.manual_seed(settings.train_answer.seed)
    train, val, test = map(labelled, splits.values())
    task = EventTask(
        EventLocaliser(settings.model, features.widths, len(names) + 1),
        hold_if_it_fits(videos, len(rows)),
        held_triplets(decoder, segments, len(rows), runtime),
        train,
        val,
        runtime,
    )
    inputs = (
        repr((settings.model, settings.train_answer, card)),
        features.fingerprint(recordings),
        splits,
        code_digest(__name__),
    )
    curves = workspace.artifact("curves", "localise_events")
    fit_resumably(task, settings.train_answer, runtime, inputs, curves, display)

    right, seconds = task.count(test)
    seconds += AVE_SECONDS * (len(listed["test"]) - len(splits["test"]))  # These count as wrong.
    metrics = {"test": {"accuracy": Tally(right, seconds).accuracy, "seconds": seconds}}
    workspace.artifact("events", "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")
