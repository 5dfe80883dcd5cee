"""Take video files, outside any workspace, through the tasks and their cache."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from shrike_avqa.annotation.schema import Annotation
from shrike_avqa.annotation.settings import AnnotateSettings
from shrike_avqa.errors import InputError
from shrike_avqa.features.settings import Sampling
from shrike_avqa.pipeline.data.manifest import ClipEntry
from shrike_avqa.pipeline.data.videos import digest_sources, video_id
from shrike_avqa.pipeline.tasks.annotate import AnnotateTask
from shrike_avqa.pipeline.tasks.clip import ClipTask
from shrike_avqa.pipeline.tasks.extract import ExtractTask
from shrike_avqa.pipeline.work.cache import make_key
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor, InProcess, process
from shrike_avqa.pipeline.work.task import Item, VideoTask
from shrike_avqa.pipeline.workspace.settings import RunSettings


class Clipped(NamedTuple):
    """A video's clip, in a file of its own."""

    path: Path
    entry: ClipEntry
    sampling: Sampling


@contextmanager
def clipped(
    video: Path, sampling: Sampling, run: RunSettings, display: Display
) -> Iterator[Clipped]:
    """The file lasts as long as the block."""
    with tempfile.TemporaryDirectory() as folder:
        clips, problems = _clip_all([video], Path(folder), sampling, run, display)
        if problems:
            raise InputError(f"{video} cannot be used: {problems[video]}")
        yield clips[video]


def process_one(task: VideoTask, item: Item, video: Path, display: Display) -> bytes:
    """The item's result, worked out in this process."""
    results: list[bytes] = []
    ending = process(task, [item], lambda _, r: results.append(r), display, InProcess(Path.cwd()))
    if not results:
        raise InputError(f"{video} cannot be used: {ending.problems[item.id]}")
    return results[-1]


def annotate_clip(
    video: Path, clip: Clipped, settings: AnnotateSettings, run: RunSettings, display: Display
) -> Annotation:
    """What the stage `annotate` would make of it."""
    with AnnotateTask(run=run, settings=settings).identified(display.say) as task:
        (item,) = task.clip_items({video_id(video): (clip.path, clip.entry)}, clip.sampling)
        loaded = _last_used(task, make_key(task.identity()))
        made = task.annotation(
            item, result := process_one(loaded, item, video, display), clip.entry
        )
    if all(segment.status == "failed" for segment in made.segments):
        raise InputError(f"{video} could not be annotated: {task.fault(result)}")
    return made


def fill_cache(
    videos: Sequence[Path],
    sampling: Sampling,
    annotate: AnnotateTask | None,
    extract: ExtractTask | None,
    display: Display,
) -> dict[Path, str]:
    """Do the work of many videos at once, as the stages do. Gives why each that failed did."""
    by_id, first = {video_id(video): video for video in videos}, annotate or extract
    assert first

    def work(task: VideoTask, items: Sequence[Item]) -> dict[Path, str]:
        done: set[str] = set()
        ending = process(
            task, items, lambda item, _: done.add(item.id), display, Executor(Path.cwd())
        )
        return {by_id[id]: reason for id, reason in ending.problems.items() if id not in done}

    with tempfile.TemporaryDirectory() as folder:
        clips, problems = _clip_all(videos, Path(folder), sampling, first.run, display)
        if extract:
            items = extract.clip_items({clip.path: clip.entry for clip in clips.values()}, sampling)
            pairs = zip(items, clips, strict=True)
            problems |= work(extract, [item._replace(id=video_id(video)) for item, video in pairs])
        if annotate:
            with annotate.identified(display.say) as task:
                named = {video_id(video): (clip.path, clip.entry) for video, clip in clips.items()}
                problems |= work(task, task.clip_items(named, sampling))
    return problems


def _clip_all(
    videos: Sequence[Path], folder: Path, sampling: Sampling, run: RunSettings, display: Display
) -> tuple[dict[Path, Clipped], dict[Path, str]]:
    """Decoding gets processes of its own, since a file can crash or hang it."""
    by_id = {video_id(video): video for video in videos}
    sources, unreadable = digest_sources({id: video.absolute() for id, video in by_id.items()})
    task, clips = ClipTask(run=run, sampling=sampling), {}

    def keep(item: Item, result: bytes) -> None:
        entry, clip = task.unpack(item, result, by_id[item.id].name)
        (path := folder / f"{make_key(item.id)}.mkv").write_bytes(clip)
        clips[by_id[item.id]] = Clipped(path, entry, sampling)

    problems = process(task, task.items(sources), keep, display, Executor(Path.cwd())).problems
    problems |= {video_id(path): reason for path, reason in unreadable.items()}
    return clips, {by_id[id]: reason for id, reason in problems.items()}


@lru_cache(maxsize=1)
def _last_used(task: AnnotateTask, identity: str) -> AnnotateTask:
    """The last call's task if it is the same, since that one has its model loaded."""
    return task
