"""`shrike ask` and `shrike score`, which need no workspace."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import shrike_avqa as shrike
from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.cli.opening import open_here, say
from shrike_avqa.startup import import_open_clip_alone


def ask(
    video: Annotated[Path, Argument(exists=True, dir_okay=False, help="Any video file.")],
    questions: Annotated[list[str], Argument(metavar="QUESTION...", help="Each in quotes.")],
    model: Annotated[
        Path | None, Option(metavar="DIR", help="A trained model; by default this workspace's.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print a JSON list.")] = False,
    page: Annotated[
        Path | None,
        Option(
            "--explain", metavar="FILE.html", dir_okay=False, help="Write a page that shows why."
        ),
    ] = None,
    compare: Annotated[
        Path | None,
        Option(metavar="DIR", help="A second model, to lay over the first on that page."),
    ] = None,
    networks: Annotated[
        list[str] | None,
        Option(
            "--network", metavar="MODULE:CLASS", help="Trust a model's own network, and run it."
        ),
    ] = None,
) -> None:
    """Ask a trained model about a video."""
    from shrike_avqa.pipeline.data.cards import read_answer_card
    from shrike_avqa.pipeline.data.questions import clean_questions
    from shrike_avqa.pipeline.work.display import printable, results

    texts = clean_questions(questions)
    if len(texts) > 1 and all(text.isascii() and " " not in text for text in texts):
        raise InputError('Put each question in quotes: shrike ask VIDEO "Is there a piano sound?"')
    if page and page.suffix.lower() not in (".html", ".htm"):  # Nor is a video overwritten.
        raise InputError(f"--explain writes a web page, so {page} must end in .html.")
    if compare and not page:
        raise InputError("--compare draws on the page of --explain. Add --explain FILE.html.")
    otherwise = "Name a trained model with --model DIR, or run this in a workspace."
    folder = model or open_here(otherwise).made("train_answer", "answer_model")
    names = {path: read_answer_card(path).settings.network for path in (folder, compare) if path}
    if strays := {*(networks or ())} - {*names.values()}:
        raise InputError(f"--network is {strays.pop()}, and the model's is {names[folder]}.")

    def load(path: Path) -> "shrike.Model":
        trusted = names[path] if names[path] in (networks or ()) else None
        return shrike.load_model(path, network=trusted, progress=True)

    import_open_clip_alone()
    seen = (asked := load(folder)).watch(video)
    if not seen.info.has_sound:
        say(f"{video} has no sound, so the model hears silence.")
    if page:  # Before the answers, since a pipe into `head` ends the process at them.
        from shrike_avqa.pipeline.report.answers import write_explained

        write_explained(page, video, questions, asked, load(compare) if compare else None)
        say(f"The explanation is at {page.absolute().as_uri()}")
    answers = asked.ask(seen, questions)
    if as_json:
        rows = [a._asdict() | {"runners_up": [g._asdict() for g in a.runners_up]} for a in answers]
        print(json.dumps(rows, indent=2))
    for answer in () if as_json else answers:
        others = ", ".join(f"{guess.answer} {guess.confidence:.0%}" for guess in answer.runners_up)
        results.print(printable(answer.question), soft_wrap=True)
        results.print(
            printable(f"  {answer.answer} ({answer.confidence:.0%})"), style="bold", end=""
        )
        results.print(printable(others and f"   then {others}"), style="dim", soft_wrap=True)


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
