"""A workspace with every awkward thing in it that the pages must show."""

import json
from pathlib import Path

from shrike_avqa.annotation.schema import Annotation, RawReply, annotation_text, read_segment
from shrike_avqa.pipeline.data.manifest import Rejected, read_manifest
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import read_record, write_record
from tests.features.video.fixtures import write_video
from tests.workspaces import make_workspace, run_stages

MARKUP = "<img src=x onerror=alert(1)>"
BREAKOUT = f"</script>'\"><!--{MARKUP}"
ODD = 'a b #1 100% %41 it\'s "+&=?" 二胡'
SILENT, BRIEF, LONG = "silent", "one second", "long"
IDS = [ODD, MARKUP, SILENT, BRIEF, LONG]
GENERATED = 4
QUESTION = f"Is {BREAKOUT} here?"
REPLIES = {
    ODD: ["person play erhu\nerhu louder tuba", f"{BREAKOUT}\nperson hold tuba", None],
    MARKUP: ["none", "person hold erhu", "person hold erhu"],
}
LATER_STAGES = ("encode_questions", "train_graph", "train_answer", "evaluate", "report")


def build(root: Path, clip: Path) -> Path:
    changes = {"clip.max_rejected": 0.5, "data.tests": {"test": "test", "odd": "odd"}}
    changes["annotate.steps"] = "segments"  # as a language model's are
    workspace = Workspace.open(make_workspace(root, clip, GENERATED, changes))
    for id, seconds in {ODD: 3, MARKUP: 3, BRIEF: 1, LONG: 130}.items():
        write_video(workspace.videos / f"{id}.mp4", seconds, fps=2)
    write_video(workspace.videos / f"{SILENT}.mp4", audio=None)
    (workspace.videos / "broken.mp4").write_text("no video")
    _write_questions(workspace)
    run_stages(root, "clip", "annotate", "extract")
    _spoil(workspace)
    run_stages(root, *LATER_STAGES)
    return root


def _write_questions(workspace: Workspace) -> None:
    """No model gives these answers, which it was never taught."""
    rows = [{"video_id": id, "question": QUESTION, "answer": BREAKOUT} for id in [*IDS, "broken"]]
    rows.append({"video_id": ODD, "sound_id": BRIEF, "question": "Swapped?", "answer": "perhaps"})
    (workspace.question_files / "odd.json").write_text(json.dumps(rows))


def _spoil(workspace: Workspace) -> None:
    """Give each video known replies, correct one segment, and put markup in a reject's reason."""
    for path in workspace.artifact("annotations").glob("*.json"):
        annotation = read_record(Annotation, path)
        replies = REPLIES.get(path.stem, ["person play piano\npiano left scene"] * 10)
        raws = (RawReply(reply=r, error=None if r else BREAKOUT) for r in replies)
        segments = [
            read_segment(segment.second, raw, workspace.settings.annotate)
            for segment, raw in zip(annotation.segments, raws, strict=False)
        ]
        path.write_text(annotation_text(annotation.model_copy(update={"segments": segments})))
    correction = {"segments": [{"second": 0, "triplets": [["person", "play", "suona"]]}]}
    (workspace.corrections / f"{SILENT}.json").write_text(json.dumps(correction))
    manifest = read_manifest(workspace)
    manifest.rejected.append(Rejected(source=f"{MARKUP}.avi", reason=BREAKOUT))
    write_record(manifest, workspace.artifact("clips", "manifest.json"))
