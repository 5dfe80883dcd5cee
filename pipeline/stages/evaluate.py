"""Stage `evaluate`: answer every split but the training one, and score the answers."""

from collections.abc import Sequence

from shrike_avqa.pipeline.data.questions import Question
from shrike_avqa.pipeline.data.splits import read_split
from shrike_avqa.pipeline.data.videos import Labelled
from shrike_avqa.pipeline.fitting.networks import (
    TrainedModel,
    load_latest,
)
from shrike_avqa.pipeline.fitting.samples import StoredFeatures
from shrike_avqa.pipeline.inference.model import best_guesses, consulted
from shrike_avqa.pipeline.scoring.evaluation import (
    Details,
    SplitDetails,
    write_details,
)
from shrike_avqa.pipeline.scoring.predictions import write_predictions
from shrike_avqa.pipeline.scoring.readings import graph_only
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor
from shrike_avqa.pipeline.workspace.paths import Workspace


def run(workspace: Workspace, display: Display, _: Executor) -> None:
    """Write evaluation/."""
    folder = workspace.artifact("evaluation")
    model = load_latest(workspace)
    card, train = model.card, read_split(workspace, "train")
    stored = StoredFeatures(workspace, card.recipe, card.text_encoder, card.sampling.segments)

    splits = {}
    for name in stored.splits:
        if name != "train":
            questions = read_split(workspace, name)
            answers = _answer(model, workspace, stored, questions, name, display)
            write_predictions(answers, questions, folder / "predictions" / f"{name}.jsonl")
            read = graph_only(workspace, questions, train) if card.model.scene_graph else None
            splits[name] = SplitDetails.of(questions, answers, train, read)

    label = Labelled.label_of(question.video_id for question in train)
    details = Details(models=model.card.provenance, splits=splits, **label)
    write_details(details, folder)
    details.show(display)


def _answer(
    model: TrainedModel,
    workspace: Workspace,
    stored: StoredFeatures,
    questions: Sequence[Question],
    split: str,
    display: Display,
) -> list[tuple[str | None, float]]:
    """Each question's answer and its probability; None where the video is lacking."""
    located = stored.features.locate(questions, split, display)
    given: list[tuple[str | None, float]] = [(None, 0.0)] * len(questions)
    if located.rows:
        corpus, (samples,) = stored.gather([located], model.card.answers, model.runtime.device)
        with display.progress(f"evaluate {split}", len(located.rows), "questions") as advance:
            read = consulted(model, workspace, located.questions)
            found = best_guesses(model, corpus, samples, read, advance)
        for row, guesses in zip(located.rows, found, strict=True):
            given[row] = guesses[0]
    return given
