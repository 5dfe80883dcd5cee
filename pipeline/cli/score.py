"""`shrike score`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option


def score(
    questions: Annotated[Path, Argument(exists=True, dir_okay=False, help="With their answers.")],
    predictions: Annotated[
        Path,
        Argument(exists=True, dir_okay=False, help='JSON Lines of {"row": 0, "answer": "two"}.'),
    ],
    against: Annotated[
        Path | None,
        Option(exists=True, dir_okay=False, help="Other predictions, for a paired test."),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Score predictions by question type. This needs no workspace."""
    from shrike_avqa.pipeline.data.questions import read_questions
    from shrike_avqa.pipeline.scoring.accuracy import compare, marks, summary, tallies
    from shrike_avqa.pipeline.scoring.predictions import read_predictions
    from shrike_avqa.pipeline.scoring.sheets import accuracy_sheet
    from shrike_avqa.pipeline.terminal import counted, printable, show, status

    asked = read_questions(questions)
    right, unanswered = [], []
    for path in filter(None, (predictions, against)):
        answers = read_predictions(path, len(asked))
        right.append(marks(asked, answers))
        unanswered.append(answers.count(None))
        if unanswered[-1]:
            lacking = counted(unanswered[-1], "question")
            status.print(printable(f"{path} has no answer to {lacking}, counted as wrong."))

    groups = tallies(asked, right[0])
    result = summary(groups) | {"unanswered": unanswered[0]}
    result["intervals"] = {name: tally.interval for name, tally in groups.items()}
    beside, note = {}, ""
    if against:
        others, paired = tallies(asked, right[1]), compare(*right)
        result["against"] = summary(others) | paired._asdict()
        beside = {"Against": {name: tally.accuracy for name, tally in others.items()}}
        note = (
            "Difference {:+.2f} points (95% interval {:+.2f} to {:+.2f}). ".format(
                paired.difference, *paired.interval
            )
            + f"Only {predictions} is right on {paired.only_first:,}, only {against} on "
            f"{paired.only_second:,}. McNemar's exact p = {paired.p_value:.3g}."
        )
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        show(accuracy_sheet(f"Accuracy (%) of {predictions.name}", groups, beside, note))
