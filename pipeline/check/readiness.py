"""`shrike check`: what would stop a long run, found before it starts."""

import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from rich.filesize import decimal

from shrike_avqa.errors import InputError, UnreadableVideo
from shrike_avqa.features.video.clip import VERSION
from shrike_avqa.features.video.probe import probe
from shrike_avqa.pipeline.check import weights
from shrike_avqa.pipeline.data.graphs import Graphs
from shrike_avqa.pipeline.data.npy import imported_ids
from shrike_avqa.pipeline.data.splits import read_splits
from shrike_avqa.pipeline.data.videos import Ids, digest_sources, find_videos, video_id
from shrike_avqa.pipeline.work.cache import WorkCache
from shrike_avqa.pipeline.work.display import Terminal, counted
from shrike_avqa.pipeline.work.executor import Executor, process
from shrike_avqa.pipeline.work.task import Item, VideoTask
from shrike_avqa.pipeline.workspace.paths import Workspace, missing_data

LISTED = 10
# Upper estimates: a clip's step, an annotation, a ViT-L token in fp16, and the trained models.
CLIP_STEP_BYTES, ANNOTATION_BYTES, TOKEN_BYTES, MODEL_BYTES = 66_000, 8_000, 2_200, 300e6


class ProbeTask(VideoTask):
    """Reads a video's packets, and decodes none. Its result is the length in seconds."""

    name = "probe"
    opens_sources = True

    def identity(self) -> object:
        return VERSION

    def compute(self, items: Sequence[Item]) -> Iterator[bytes | str]:
        for item in items:
            try:
                yield str(probe(Path(item.path)).seconds).encode()
            except UnreadableVideo as error:
                yield str(error)


class _Checks:
    """Each check returns what it found, or raises `InputError`."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace, self.settings = workspace, workspace.settings
        self.found = find_videos(workspace.videos)
        self.seconds: dict[str, int] = {}

    @cached_property
    def ids(self) -> list[str]:
        imported = self.settings.features.imported
        return imported_ids(self.workspace.imported_features) if imported else [*self.found.videos]

    def videos(self) -> str:
        videos, refused = self.found
        if not self.ids and not refused:
            raise missing_data(self.workspace, f"There are no videos in {self.workspace.videos}.")
        task = ProbeTask(run=self.settings.run)
        sources, unreadable = digest_sources(videos)

        def note(item: Item, result: bytes) -> None:
            self.seconds[item.id] = int(result)

        executor = Executor(self.workspace.home)
        problems = process(task, task.items(sources), note, Terminal(), executor).problems
        faults = refused | unreadable | {videos[id]: reason for id, reason in problems.items()}
        if faults:
            lines = [f"{p.relative_to(self.workspace.videos)}: {why}" for p, why in faults.items()]
            raise InputError(_listing(f"{counted(len(faults), 'file')} cannot be used:", lines))
        return f"{counted(len(videos), 'video')}, {sum(self.seconds.values()) / 3600:.1f} hours"

    def questions(self) -> str:
        splits, known = (
            read_splits(self.workspace),
            Ids(self.ids, map(video_id, self.found.refused)),
        )
        lacking = {
            typed: f"{question.origin}: {known.why_not(typed)}"
            for split in splits.values()
            for question in reversed(split)
            for typed in (question.video_id, question.sound_id)
            if typed and not known.find(typed)
        }
        if lacking:
            heading = f"The questions name {counted(len(lacking), 'video')} that the folder lacks:"
            raise InputError(_listing(heading, [lacking[typed] for typed in sorted(lacking)]))
        return ", ".join(f"{len(split):,} {name}" for name, split in splits.items())

    def corrections(self) -> str:
        graphs = Graphs(self.workspace)
        for id in graphs.corrections:
            graphs.read(id)
        unchecked = f"; {len(graphs.strays):,} of videos not annotated" if graphs.strays else ""
        return f"{len(graphs.corrections):,} valid{unchecked}"

    def disk(self) -> str:
        step_bytes = CLIP_STEP_BYTES + (self.settings.features.tokens + 1) * TOKEN_BYTES
        per_video = sum(
            min(self.seconds.get(id, 60), self.settings.clip.steps) * step_bytes + ANNOTATION_BYTES
            for id in self.ids
        )
        cache = WorkCache.default().root
        cache.mkdir(parents=True, exist_ok=True)
        made = sum(path.stat().st_size for path in self.workspace.artifact().rglob("*"))
        left = max(0, per_video + MODEL_BYTES - made)
        # One copy each in artifacts/ and in DVC's cache, and one in the work cache.
        needs = {self.workspace.root: 2 * left}
        same_disk = cache.stat().st_dev == self.workspace.root.stat().st_dev
        place = self.workspace.root if same_disk else cache
        needs[place] = needs.get(place, 0) + left
        free = {place: shutil.disk_usage(place).free for place in needs}
        text = "; ".join(
            f"up to {decimal(int(need))} more at {place}, which has {decimal(free[place])} free"
            for place, need in needs.items()
        )
        if any(need > free[place] for place, need in needs.items()):
            raise InputError(f"The run needs {text}. Free some, or move it or SHRIKE_CACHE.")
        return text


def _listing(heading: str, lines: Sequence[str]) -> str:
    more = [f"and {len(lines) - LISTED:,} more"] if len(lines) > LISTED else []
    return "\n".join([heading, *lines[:LISTED], *more])


def findings(workspace: Workspace) -> Iterator[tuple[str, bool, str]]:
    """Each subject, whether all is well with it, and what was found."""
    os.chdir(workspace.root)
    checks, settings = _Checks(workspace), workspace.settings
    subjects: dict[str, Callable[[], str]] = {
        "videos": checks.videos,
        "questions": checks.questions,
        "corrections": checks.corrections,
        "device": lambda: weights.check_device(settings),
        "CLIP": lambda: weights.check_clip(settings.features.vision, settings.features.pretrained),
        "audio": lambda: weights.check_audio(settings),
        "annotator": lambda: weights.check_annotator(settings),
        "network": lambda: weights.check_network(workspace),
        "disk": checks.disk,
    }
    for subject, check in subjects.items():
        try:
            yield subject, True, check()
        except InputError as error:
            yield subject, False, str(error)
