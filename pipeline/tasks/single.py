"""Take one video file, outside any workspace, through the tasks and their cache."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

from shrike_avqa.annotation.schema import Annotation
from shrike_avqa.errors import InputError
from shrike_avqa.features.settings import Sampling
from shrike_avqa.pipeline.data.manifest import ClipEntry
from shrike_avqa.pipeline.data.videos import digest_sources, video_id
from shrike_avqa.pipeline.tasks.annotate import AnnotateTask
from shrike_avqa.pipeline.tasks.clip import ClipTask
from shrike_avqa.pipeline.work.cache import make_key
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor, InProcess, process
from shrike_avqa.pipeline.work.task import Item, VideoTask
from shrike_avqa.pipeline.workspace.settings import RunSettings, Settings


@contextmanager
def clipped(
    video: Path, sampling: Sampling, run: RunSettings, display: Display
) -> Iterator[tuple[Path, ClipEntry]]:
    """The video's clip, in a file that lasts as long as the block, and its entry."""
    sources, unreadable = digest_sources({video_id(video): video.absolute()})
    if unreadable:
        raise InputError(f"{video} cannot be used: {unreadable.popitem()[1]}")
    task = ClipTask(run=run, sampling=sampling)
    (item,) = task.items(sources)
    entry, clip = task.unpack(item, process_one(task, item, video, display), video.name)
    with tempfile.NamedTemporaryFile(suffix=".mkv") as file:
        Path(file.name).write_bytes(clip)
        yield Path(file.name), entry


def process_one(task: VideoTask, item: Item, video: Path, display: Display) -> bytes:
    """The item's result. Only decoding, which a file can crash or hang, gets a process."""
    executor, results = (Executor if task.opens_sources else InProcess)(Path.cwd()), []
    problems = process(task, [item], lambda _, r: results.append(r), display, executor).problems
    if not results:
        raise InputError(f"{video} cannot be used: {problems[item.id]}")
    return results[-1]


def annotate_video(video: Path, settings: Settings, display: Display) -> Annotation:
    """What the stages `clip` and `annotate` would make of it."""
    sampling = settings.clip.sampling
    identified = AnnotateTask(run=settings.run, settings=settings.annotate).identified(display.say)
    with clipped(video, sampling, settings.run, display) as (path, entry), identified as task:
        (item,) = task.items([(video_id(video), path, entry.content(sampling.model_dump()))])
        item = item._replace(steps=entry.segments)
        loaded = _last_used(task, make_key(task.identity()))
        made = task.annotation(item, result := process_one(loaded, item, video, display), entry)
    if all(segment.status == "failed" for segment in made.segments):
        raise InputError(f"{video} could not be annotated: {task.fault(result)}")
    return made


@lru_cache(maxsize=1)
def _last_used(task: AnnotateTask, identity: str) -> AnnotateTask:
    """The last call's task if it is the same, since that one has its model loaded."""
    return task
