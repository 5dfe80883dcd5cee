"""Stage `evaluate`: answer every split but the training one, and score the answers."""

import json
from collections.abc import Sequence
from pathlib import Path

from shrike_avqa.models.inference import predict
from shrike_avqa.pipeline.data.encoded import read_split
from shrike_avqa.pipeline.data.questions import Question
from shrike_avqa.pipeline.data.videos import loose_id
from shrike_avqa.pipeline.demo.naming import is_generated
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.scoring.accuracy import OVERALL, marks, question_only, summary, tallies
from shrike_avqa.pipeline.scoring.evaluation import DETAILS_FILE, Details, SplitDetails
from shrike_avqa.pipeline.training.networks import TrainedModel, load_model
from shrike_avqa.pipeline.training.samples import Material, locate
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import write_record


def run(workspace: Workspace, monitor: Monitor) -> None:
    """Write evaluation/."""
    folder = workspace.artifact("evaluation")
    model = load_model(workspace.made("train_answer", "answer_model"), workspace.settings.run)
    material = Material(workspace, model.card.recipe, model.card.text_encoder)
    train = read_split(workspace, "train")
    (folder / "predictions").mkdir()

    splits = {}
    for name in material.splits:
        if name != "train":
            questions = read_split(workspace, name)
            answers = _answer(model, material, questions, name, monitor)
            _write_predictions(answers, questions, folder / "predictions" / f"{name}.jsonl")
            splits[name] = _details(questions, [answer for answer, _ in answers], train)

    generated = all(is_generated(question.video_id) for question in train)
    details = Details(models=model.card.provenance, generated=generated, splits=splits)
    write_record(details, folder / DETAILS_FILE)
    _write_for_dvc(details, folder)
    details.show(monitor)


def _answer(
    model: TrainedModel,
    material: Material,
    questions: Sequence[Question],
    split: str,
    monitor: Monitor,
) -> list[tuple[str | None, float]]:
    """Each question's answer and its probability; None where the video is lacking."""
    located = locate(questions, material.features, split, monitor)
    given: list[tuple[str | None, float]] = [(None, 0.0)] * len(questions)
    if located.rows:
        corpus, (samples,) = material.gather([located], model.card.answers, model.runtime.device)
        with monitor.progress(f"evaluate {split}", len(located.rows), "questions") as advance:
            best = predict(
                model.answerer, model.decoder, corpus, samples, model.runtime, advance
            ).max(1)
        found = zip(located.rows, best.indices.tolist(), best.values.tolist(), strict=True)
        for row, number, confidence in found:
            given[row] = model.card.answers[number], round(confidence, 4)
    return given


def _write_predictions(
    answers: Sequence[tuple[str | None, float]], questions: Sequence[Question], path: Path
) -> None:
    with path.open("w", encoding="utf-8") as file:
        for row, ((answer, confidence), asked) in enumerate(zip(answers, questions, strict=True)):
            line = {"row": row, "answer": answer, "confidence": confidence}
            line |= {"video_id": asked.video_id, "question": asked.question}
            file.write(json.dumps(line) + "\n")


def _details(
    questions: Sequence[Question], answers: Sequence[str | None], train: Sequence[Question]
) -> SplitDetails:
    videos, seen = ({loose_id(q.video_id) for q in split} for split in (questions, train))
    return SplitDetails(
        groups=tallies(questions, marks(questions, answers)),
        question_only=tallies(questions, marks(questions, question_only(train, questions))),
        unanswered=answers.count(None),
        videos=len(videos),
        videos_seen_in_training=len(videos & seen),
    )


def _write_for_dvc(details: Details, folder: Path) -> None:
    """metrics.json for `dvc metrics show`, and by_type.json for `dvc plots show`."""
    metrics = {
        name: summary(split.groups)
        | {"question_only": split.question_only[OVERALL].accuracy}
        | split.model_dump(exclude={"groups", "question_only"})
        for name, split in details.splits.items()
    }
    bars = [
        {"type": f"{name}: {group}", "accuracy": tally.accuracy}
        for name, split in details.splits.items()
        for group, tally in split.groups.items()
    ]
    for file, content in (("metrics.json", metrics), ("by_type.json", bars)):
        (folder / file).write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")
