"""`shrike score`, which needs no workspace."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import shrike_avqa as shrike
from shrike_avqa.pipeline.cli.opening import say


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
    from shrike_avqa.pipeline.scoring.accuracy import summary
    from shrike_avqa.pipeline.scoring.evaluation import accuracy_table
    from shrike_avqa.pipeline.work.display import Terminal, counted

    scores = {path: shrike.score(questions, path) for path in (predictions, against) if path}
    for path, found in scores.items():
        if found.unanswered:
            lacking = counted(found.unanswered, "question")
            say(f"{path} has no answer to {lacking}, counted as wrong.")
    ours, beside, note = scores[predictions], {}, ""
    result = summary(ours.groups) | {"unanswered": ours.unanswered}
    result["intervals"] = {name: tally.interval for name, tally in ours.groups.items()}
    if against:
        others, paired = scores[against].groups, ours.against(scores[against])
        result["against"] = summary(others) | paired._asdict()
        beside = {"Against": {name: tally.accuracy for name, tally in others.items()}}
        low, high = paired.interval
        note = (
            f"Difference {paired.difference:+.2f} points (95% interval {low:+.2f} to "
            f"{high:+.2f}). Only {predictions} is right on {paired.only_first:,}, "
            f"only {against} on {paired.only_second:,}. McNemar's exact p = {paired.p_value:.3g}."
        )
    if as_json:
        print(json.dumps(result, indent=2))
    else:
        Terminal().table(
            accuracy_table(f"Accuracy (%) of {predictions.name}", ours.groups, beside, note)
        )
