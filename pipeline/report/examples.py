"""The Answers page: some evaluated questions, put to the model again for its reasons."""

from collections.abc import Sequence

from shrike_avqa.pipeline.answering.explanation import explain
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.report.answers import Case, Reel, blank_reel, filmed_reel
from shrike_avqa.pipeline.report.library import Library
from shrike_avqa.pipeline.report.marked import Marked
from shrike_avqa.pipeline.training.feature_set import Recording
from shrike_avqa.pipeline.training.networks import TrainedModel
from shrike_avqa.pipeline.training.samples import Material, locate
from shrike_avqa.pipeline.workspace.paths import Workspace


def explain_examples(
    workspace: Workspace,
    model: TrainedModel,
    library: Library,
    examples: Sequence[Marked],
    monitor: Monitor,
) -> tuple[list[Case], list[Reel]]:
    """A case for each example, and a reel for each recording that they are about."""
    card = model.card
    material = Material(workspace, card.recipe, card.text_encoder)
    located = locate([marked.question for marked in examples], material.features, "report", monitor)
    if not located.rows:
        return [], []
    corpus, (samples,) = material.gather([located], card.answers, model.runtime.device)
    cases = []
    reels: dict[Recording, Reel] = {}
    explanations = explain(model, corpus, samples)
    for row, recording, found in zip(located.rows, located.recordings, explanations, strict=True):
        if recording not in reels:
            steps = len(found.visual_windows[0])
            reels[recording] = _reel(library, recording, steps, card.recipe.segments)
        marked = examples[row]
        cases.append(Case(marked.question.question, [*reels].index(recording), found, marked))
    return cases, [*reels.values()]


def _reel(library: Library, recording: Recording, steps: int, segments: int) -> Reel:
    picture, sound = map(library.footage, recording)
    sound_of = None if recording.sound == recording.picture else recording.sound
    # Imported features of another length were taken at other moments than the clip's.
    if picture and len(picture.info.seconds) == steps:
        return filmed_reel(recording.picture, picture, sound, sound_of)
    return blank_reel(recording.picture, sound_of, steps, segments)
