"""`shrike ask`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from features.errors import InputError


def ask(
    video: Annotated[Path, Argument(exists=True, dir_okay=False, help="Any video file.")],
    questions: Annotated[list[str], Argument(metavar="QUESTION...", help="Each in quotes.")],
    model: Annotated[
        Path | None, Option(metavar="DIR", help="A trained model; by default this workspace's.")
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print a JSON list.")] = False,
) -> None:
    """Ask a trained model about a video."""
    from pipeline.answering.video import encode_video
    from pipeline.data.questions import MAX_QUESTION_LETTERS, clean_text
    from pipeline.settings import check_settings
    from pipeline.terminal import printable, results, status
    from pipeline.training.cards import read_answer_card
    from pipeline.workspace.paths import Workspace, find_root

    texts = [clean_text(question) for question in questions]
    if not all(0 < len(text) <= MAX_QUESTION_LETTERS for text in texts):
        raise InputError(f"A question must have from 1 to {MAX_QUESTION_LETTERS} characters.")
    if len(texts) > 2 and not any(" " in text for text in texts):
        raise InputError('Put each question in quotes: shrike ask VIDEO "Is there a piano sound?"')
    if find_root(Path.cwd()):
        workspace = Workspace.open()
        run, model = workspace.settings.run, model or workspace.made("train_answer", "answer_model")
    elif model:
        run = check_settings({}, "The defaults").run
    else:
        raise InputError("Name a trained model with --model DIR, or run this in a workspace.")
    encoded = encode_video(video, read_answer_card(model), run)
    if not encoded.info.has_sound:
        status.print(printable(f"{video} has no sound, so the model hears silence."))

    from pipeline.answering.ask import best_guesses, encode_asked
    from pipeline.training.networks import load_model

    trained = load_model(model, run)
    guesses = best_guesses(trained, *encode_asked(trained, encoded.features, texts))
    if as_json:
        answers = [
            {"question": question, **best._asdict(), "runners_up": [g._asdict() for g in others]}
            for question, (best, *others) in zip(questions, guesses, strict=True)
        ]
        print(json.dumps(answers, indent=2))
        return
    for question, (best, *others) in zip(questions, guesses, strict=True):
        runners_up = ", ".join(f"{guess.answer} {guess.confidence:.0%}" for guess in others)
        results.print(printable(question), soft_wrap=True)
        results.print(printable(f"  {best.answer} ({best.confidence:.0%})"), style="bold", end="")
        results.print(
            printable(f"   then {runners_up}" if others else ""), style="dim", soft_wrap=True
        )
