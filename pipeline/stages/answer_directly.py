"""Stage `answer_directly`: the annotator's model answers the test questions itself (Table 4)."""

import json

from shrike_avqa.pipeline.data.manifest import clip_path, read_manifest
from shrike_avqa.pipeline.data.questions import answer_list
from shrike_avqa.pipeline.data.splits import FITTED_SPLITS, read_index, read_split
from shrike_avqa.pipeline.data.videos import Ids
from shrike_avqa.pipeline.scoring.accuracy import marks, summary, tallies
from shrike_avqa.pipeline.tasks.annotate import (
    REPLIES,
    DirectAnswerTask,
)
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor, process, report_rejects
from shrike_avqa.pipeline.work.task import Item
from shrike_avqa.pipeline.workspace.paths import Workspace


def run(workspace: Workspace, display: Display, executor: Executor) -> None:
    """Write direct/metrics.json. A question with no video or no reply counts as wrong."""
    answers = answer_list(read_split(workspace, "train"))
    wanted = DirectAnswerTask(
        run=workspace.settings.run, settings=workspace.settings.annotate, answers=answers
    )
    tests = [name for name in read_index(workspace).splits if name not in FITTED_SPLITS]
    with wanted.identified(display.say) as task:
        metrics = {name: _score(workspace, task, name, display, executor) for name in tests}
    workspace.artifact("direct", "metrics.json").write_text(json.dumps(metrics, indent=2) + "\n")


def _score(
    workspace: Workspace, task: DirectAnswerTask, split: str, display: Display, executor: Executor
) -> object:
    manifest, questions = read_manifest(workspace), read_split(workspace, split)
    clips, sampling = manifest.videos, manifest.sampling.model_dump()
    known, sources, details = Ids(clips, manifest.rejected_ids), [], []
    for row, question in enumerate(questions):
        picture, sound = (known.find(id or question.video_id) for id in ("", question.sound_id))
        if picture and sound:
            parts = [*(clips[id].content(sampling) for id in (picture, sound)), question.question]
            sources.append((str(row), clip_path(workspace, picture), "\n".join(parts)))
            heard = "" if sound == picture else str(clip_path(workspace, sound))
            details.append((clips[picture].segments, question.question, heard))
    items = [
        item._replace(steps=steps, question=text, sound_path=heard)
        for item, (steps, text, heard) in zip(task.items(sources), details, strict=True)
    ]
    given: list[str | None] = [None] * len(questions)

    def publish(item: Item, result: bytes) -> None:
        given[int(item.id)] = REPLIES.validate_json(result)[0].reply

    problems, tally = process(task, items, publish, display, executor)
    display.say(tally)
    reasons = {questions[int(row)].origin: reason for row, reason in problems.items()}
    report_rejects(reasons, len(items), workspace.settings.clip.max_rejected, "", display)
    display.say(f"{split}: {given.count(None):,} of {len(questions):,} questions got no answer.")
    return summary(tallies(questions, marks(questions, given)))
