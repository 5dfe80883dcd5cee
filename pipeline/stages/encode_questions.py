"""Stage `encode_questions`: check the splits, and encode each distinct text once."""

import hashlib

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.questions import write_questions
from shrike_avqa.pipeline.data.recipe import text_encoder_name
from shrike_avqa.pipeline.data.splits import (
    FEATURES_FILE,
    FITTED_SPLITS,
    INDEX_FILE,
    TRAINING_FILE,
    QuestionIndex,
    read_splits,
)
from shrike_avqa.pipeline.work.cache import make_key
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import write_record


def run(workspace: Workspace, display: Display, _: Executor) -> None:
    """Write questions/."""
    settings, splits = workspace.settings, read_splits(workspace)

    # Only now, so that a mistake in a file is told at once.
    import torch
    from safetensors.torch import save

    from shrike_avqa.device import choose_device
    from shrike_avqa.features.encoders.checkpoint import load_clip
    from shrike_avqa.features.encoders.text import TextEncoder, TextFeatures, TooLong

    origins = {q.question: q.origin for split in splits.values() for q in reversed(split)}
    fitted = [[q[:3], q.sound_id, name] for name in FITTED_SPLITS for q in splits.get(name, ())]
    # Apart, so that no test set changes a bit of what training reads. Like lengths pad little.
    trained = {q.question for name in FITTED_SPLITS for q in splits.get(name, ())}
    groups = [sorted(g, key=lambda t: (len(t), t)) for g in (trained, origins.keys() - trained)]
    clip = load_clip(settings.features.vision, settings.features.pretrained)
    encoder, texts = TextEncoder(clip, choose_device(settings.run.device)), [*groups[0], *groups[1]]
    with display.progress("encode_questions", len(texts), "texts") as advance:
        try:
            parts = [encoder(groups[0], advance)]
            parts += [encoder(groups[1], lambda n: advance(len(trained) + n))] if groups[1] else []
        except TooLong as error:
            raise InputError(f"{origins[error.text]}: {error}") from None

    digest = make_key(fitted, hashlib.sha256(save(parts[0]._asdict())).hexdigest())
    workspace.artifact(TRAINING_FILE).write_text(f'{{"digest": "{digest}"}}\n')
    folder = workspace.artifact("questions")
    features = TextFeatures(*map(torch.cat, zip(*parts, strict=True)))
    (folder / FEATURES_FILE).write_bytes(save(features._asdict()))
    for name, questions in splits.items():
        write_questions(questions, folder / f"{name}.jsonl")
    index = QuestionIndex(
        encoder=text_encoder_name(settings.features), splits=[*splits], texts=texts
    )
    write_record(index, folder / INDEX_FILE)
    sizes = ", ".join(f"{len(questions):,} {name}" for name, questions in splits.items())
    display.say(f"encode_questions: {sizes}; {len(texts):,} distinct texts")
