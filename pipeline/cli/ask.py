"""`shrike ask`."""

import importlib
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from shrike_avqa.errors import InputError

if TYPE_CHECKING:
    from shrike_avqa.pipeline.answering.ask import Guess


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
) -> None:
    """Ask a trained model about a video."""
    from shrike_avqa.pipeline.answering.video import encode_video
    from shrike_avqa.pipeline.data.questions import MAX_QUESTION_LETTERS, clean_text
    from shrike_avqa.pipeline.settings import check_settings
    from shrike_avqa.pipeline.terminal import printable, status
    from shrike_avqa.pipeline.training.cards import read_answer_card
    from shrike_avqa.pipeline.workspace.paths import Workspace, find_root

    texts = [clean_text(question) for question in questions]
    if not all(0 < len(text) <= MAX_QUESTION_LETTERS for text in texts):
        raise InputError(f"A question must have from 1 to {MAX_QUESTION_LETTERS} characters.")
    if (
        len(texts) > 1
        and all(text.isascii() for text in texts)
        and not any(" " in text for text in texts)
    ):
        raise InputError('Put each question in quotes: shrike ask VIDEO "Is there a piano sound?"')
    if page and page.suffix.lower() not in (".html", ".htm"):  # Nor is a video overwritten.
        raise InputError(f"--explain writes a web page, so {page} must end in .html.")
    if compare and not page:
        raise InputError("--compare draws on the page of --explain. Add --explain FILE.html.")
    if find_root(Path.cwd()):
        workspace = Workspace.open()
        run, model = workspace.settings.run, model or workspace.made("train_answer", "answer_model")
    elif model:
        run = check_settings({}, "The defaults").run
    else:
        raise InputError("Name a trained model with --model DIR, or run this in a workspace.")
    folders = [model, compare] if compare else [model]
    cards = [read_answer_card(folder) for folder in folders]
    # Two models may differ in their encoders, so each watches the video in its own way.
    watched = [encode_video(video, card, run) for card in cards]
    if not watched[0].info.has_sound:
        status.print(printable(f"{video} has no sound, so the model hears silence."))

    _import_open_clip_alone()
    from shrike_avqa.pipeline.answering.ask import best_guesses, encode_asked
    from shrike_avqa.pipeline.training.networks import load_model

    models = [load_model(folder, run) for folder in folders]
    asked = [(m, *encode_asked(m, v.features, texts)) for m, v in zip(models, watched, strict=True)]
    if page:  # Before the answers, since a pipe into `head` ends the process at them.
        from shrike_avqa.pipeline.answering.explanation import explain
        from shrike_avqa.pipeline.report.explained import Account, write_explained

        accounts = [Account(inputs[0].card, explain(*inputs)) for inputs in asked]
        write_explained(page, video.name, watched[0], questions, *accounts)
        status.print(printable(f"The explanation is at {page.absolute().as_uri()}"))
    (_print_json if as_json else _print_text)(questions, best_guesses(*asked[0]))


def _import_open_clip_alone() -> None:
    """open_clip imports these two if it can, which takes a second, and CLIP needs neither."""
    hidden = [name for name in ("timm", "transformers") if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    importlib.import_module("open_clip")
    for name in hidden:
        del sys.modules[name]


def _print_json(questions: list[str], guesses: "list[list[Guess]]") -> None:
    answers = [
        {"question": question, **best._asdict(), "runners_up": [g._asdict() for g in others]}
        for question, (best, *others) in zip(questions, guesses, strict=True)
    ]
    print(json.dumps(answers, indent=2))


def _print_text(questions: list[str], guesses: "list[list[Guess]]") -> None:
    from shrike_avqa.pipeline.terminal import printable, results

    for question, (best, *others) in zip(questions, guesses, strict=True):
        runners_up = ", ".join(f"{guess.answer} {guess.confidence:.0%}" for guess in others)
        results.print(printable(question), soft_wrap=True)
        results.print(printable(f"  {best.answer} ({best.confidence:.0%})"), style="bold", end="")
        results.print(
            printable(f"   then {runners_up}" if others else ""), style="dim", soft_wrap=True
        )
