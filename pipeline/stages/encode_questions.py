"""Stage `encode_questions`: check the splits, and encode each distinct text once."""

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.encoded import FEATURES_FILE, INDEX_FILE, QuestionIndex
from shrike_avqa.pipeline.data.questions import write_questions
from shrike_avqa.pipeline.data.recipe import text_encoder_name
from shrike_avqa.pipeline.data.splits import read_splits
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import write_record


def run(workspace: Workspace, monitor: Monitor) -> None:
    """Write questions/."""
    settings, splits = workspace.settings, read_splits(workspace)

    # Only now, so that a mistake in a file is told at once.
    from safetensors.torch import save_file

    from shrike_avqa.device import choose_device
    from shrike_avqa.features.encoders.checkpoint import load_clip
    from shrike_avqa.features.encoders.text import TextEncoder, TooLong

    origins = {q.question: q.origin for split in splits.values() for q in reversed(split)}
    texts = sorted(origins, key=lambda text: (len(text), text))  # Like lengths pad little.
    clip = load_clip(settings.features.vision, settings.features.pretrained)
    encoder = TextEncoder(clip, choose_device(settings.run.device))
    with monitor.progress("encode_questions", len(texts), "texts") as advance:
        try:
            features = encoder(texts, advance)
        except TooLong as error:
            raise InputError(f"{origins[error.text]}: {error}") from None

    folder = workspace.artifact("questions")
    save_file(features._asdict(), folder / FEATURES_FILE)
    for name, questions in splits.items():
        write_questions(questions, folder / f"{name}.jsonl")
    index = QuestionIndex(
        encoder=text_encoder_name(settings.features), splits=[*splits], texts=texts
    )
    write_record(index, folder / INDEX_FILE)
    sizes = ", ".join(f"{len(questions):,} {name}" for name, questions in splits.items())
    monitor.say(f"encode_questions: {sizes}; {len(texts):,} distinct texts")
