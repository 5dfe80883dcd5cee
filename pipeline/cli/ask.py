"""`shrike ask` and `shrike predict`, which need no workspace and no trained model."""

import json
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import shrike_avqa as shrike
from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.cli.opening import open_here, say
from shrike_avqa.startup import import_open_clip_alone

if TYPE_CHECKING:
    from shrike_avqa.pipeline.inference.answers import Reader

ModelOption = Annotated[
    Path | None,
    Option("--model", metavar="DIR", help="A trained model; by default this workspace's, if any."),
]
GraphsOption = Annotated[
    bool, Option("--graphs", help="Answer from the scene graphs alone, as where there is no model.")
]
NetworksOption = Annotated[
    list[str] | None,
    Option("--network", metavar="MODULE:CLASS", help="Trust a model's own network, and run it."),
]


def ask(
    video: Annotated[Path, Argument(exists=True, dir_okay=False, help="Any video file.")],
    questions: Annotated[list[str], Argument(metavar="QUESTION...", help="Each in quotes.")],
    model: ModelOption = None,
    graphs: GraphsOption = False,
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
    networks: NetworksOption = None,
) -> None:
    """Ask about a video: a trained model, or with none the video's own scene graphs."""
    from shrike_avqa.pipeline.data.questions import clean_questions
    from shrike_avqa.pipeline.inference.answers import Reader

    texts = clean_questions(questions)
    if len(texts) > 1 and all(text.isascii() and " " not in text for text in texts):
        raise InputError('Put each question in quotes: shrike ask VIDEO "Is there a piano sound?"')
    if page and page.suffix.lower() not in (".html", ".htm"):  # Nor is a video overwritten.
        raise InputError(f"--explain writes a web page, so {page} must end in .html.")
    if compare and not page:
        raise InputError("--compare draws on the page of --explain. Add --explain FILE.html.")
    asked, rival = _load(model, graphs, compare, networks or [], progress=True)

    # The page comes before the answers, since a pipe into `head` ends the process at them.
    if isinstance(asked, Reader):
        answers = asked.ask(read := asked.watch(video), questions)
        has_sound = read.info.has_sound
        if page:
            from shrike_avqa.pipeline.report.timeline import write_timeline

            write_timeline(page, video, read, answers)
    else:
        answers = asked.ask(seen := asked.watch(video), questions)
        has_sound = seen.info.has_sound
        if page:
            from shrike_avqa.pipeline.report.answers import write_explained

            write_explained(page, video, answers, asked, rival)
    if not has_sound:
        say(f"{video} has no sound, so it is answered as if silent.")
    if page:
        say(f"The explanation is at {page.absolute().as_uri()}")
    _show(answers, as_json)
    if not isinstance(asked, Reader) and any(answer.reason for answer in answers):
        say("With --graphs, the video's scene graphs answer in the model's place.")


def predict(
    questions: Annotated[Path, Argument(exists=True, dir_okay=False, help="Answered or not.")],
    videos: Annotated[Path, Option(exists=True, file_okay=False, metavar="DIR")],
    output: Annotated[Path, Option(dir_okay=False, metavar="FILE.jsonl")],
    model: ModelOption = None,
    graphs: GraphsOption = False,
    networks: NetworksOption = None,
) -> None:
    """Answer a whole question file, in the form that `shrike score` reads."""
    from shrike_avqa.pipeline.data.questions import read_questions
    from shrike_avqa.pipeline.inference.predicting import answer_all
    from shrike_avqa.pipeline.scoring.predictions import write_predictions
    from shrike_avqa.pipeline.work.display import Terminal, counted

    if output.suffix.lower() != ".jsonl" or (output.exists() and output.samefile(questions)):
        raise InputError("--output must end in .jsonl, and be another file than the questions.")
    output.parent.mkdir(parents=True, exist_ok=True)
    asked = read_questions(questions, answered=False)
    answerer, _ = _load(model, graphs, None, networks or [], progress=False)
    answers = answer_all(asked, videos, answerer, Terminal())
    reasons = [answer.reason for answer in answers]
    write_predictions([(a.answer, a.confidence) for a in answers], asked, output, reasons)
    for reason, count in Counter(filter(None, reasons)).most_common(5):
        say(f"No answer to {counted(count, 'question')}: {reason}")
    say(f"Wrote {reasons.count(None):,} answers to {counted(len(asked), 'question')} in {output}")


def _load(
    model: Path | None, graphs: bool, compare: Path | None, networks: list[str], progress: bool
) -> tuple["shrike.Model | Reader", "shrike.Model | None"]:
    """What answers, and what it is compared with."""
    from shrike_avqa.pipeline.api import load_reader, model_here
    from shrike_avqa.pipeline.data.cards import read_answer_card
    from shrike_avqa.pipeline.workspace.paths import find_root

    if model and graphs:
        raise InputError("--graphs answers with no model. Leave out one of --graphs and --model.")
    if not model and find_root(Path.cwd()):
        open_here()
    if not (folder := model or (None if graphs else model_here())):
        if compare or networks:
            raise InputError("--compare and --network are for a trained model. Add --model DIR.")
        return load_reader(progress), None
    cards = {path: read_answer_card(path) for path in (folder, compare) if path}
    names = {path: card.settings.network for path, card in cards.items()}
    if strays := {*networks} - {*names.values()}:
        raise InputError(f"--network is {strays.pop()}, and the model's is {names[folder]}.")

    def load(path: Path) -> "shrike.Model":
        trusted = names[path] if names[path] in networks else None
        return shrike.load_model(path, network=trusted, progress=progress)

    import_open_clip_alone()
    return load(folder), load(compare) if compare else None


def _show(answers: list["shrike.Answer"], as_json: bool) -> None:
    from shrike_avqa.pipeline.work.display import printable, results

    if as_json:
        rows = [a._asdict() | {"runners_up": [g._asdict() for g in a.runners_up]} for a in answers]
        print(json.dumps(rows, indent=2))
    for answer in () if as_json else answers:
        others = ", ".join(f"{guess.answer} {guess.confidence:.0%}" for guess in answer.runners_up)
        given = f"{answer.answer} ({answer.confidence:.0%})" if answer.answer else "cannot tell"
        results.print(printable(answer.question), soft_wrap=True)
        results.print(printable(f"  {given}"), style="bold", end="", soft_wrap=True)
        aside = answer.reason or (others and f"then {others}")
        results.print(printable(aside and f"   {aside}"), style="dim", soft_wrap=True)
        if answer.evidence:
            results.print(printable(f"  {answer.evidence}"), style="dim", soft_wrap=True)
