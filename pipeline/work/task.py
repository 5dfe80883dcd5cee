"""What a per-video task is, and the records that pass between it and its workers."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from shrike_avqa.pipeline.work.cache import WorkCache, make_key
from shrike_avqa.pipeline.workspace.settings import RunSettings
from shrike_avqa.record import Record


class Item(NamedTuple):
    """One video for one task."""

    id: str
    path: str
    key: str
    content: str = ""  # a digest or key that stands for what the file holds
    former: Sequence[str] = ()  # keys under which an earlier release stored the result
    steps: Sequence[int] = ()  # of a clip, where only some are wanted
    question: str = ""  # for a task that answers one
    sound_path: str = ""  # another clip, whose sound is heard in place of this one's


class Outcome(NamedTuple):
    """How an item ended. With neither field set, its result is in the cache."""

    key: str
    problem: str | None = None
    claimed: bool = False  # Another run is at work on it.


Finish = Callable[[Outcome], None]


class VideoTask(Record):
    """Work on videos. A task is rebuilt from its fields in each worker, and knows no executor."""

    name: ClassVar[str]
    unit: ClassVar[str] = "video"
    # A task that opens users' files takes a core, and its crash or hang is that file's doing.
    opens_sources: ClassVar[bool] = False

    run: RunSettings

    @abstractmethod
    def identity(self) -> object:
        """As JSON values, the settings that change the result and the version of the code."""

    @abstractmethod
    def compute(self, items: Sequence[Item]) -> Iterator[bytes | str]:
        """For each item in order, as soon as it is ready: its result, or why there is none."""

    @property
    def needs(self) -> Literal["core", "device", "server"]:
        """What one worker takes for itself."""
        return "core" if self.opens_sources else "device"

    def session(self, say: Callable[[str], None]) -> AbstractContextManager[object]:
        """Held by the stage while there is work to do, and only then."""
        return nullcontext()

    def fault(self, result: bytes) -> str | None:
        """What a result still lacks. Such a result is used, and worked on again next time."""
        return None

    def is_unchanged(self, item: Item) -> bool:
        """Whether the files that the item's key stands for are still those. Workers ask last."""
        return not self.opens_sources or WorkCache.default().digest(Path(item.path)) == item.content

    def inherits(self, item: Item, result: bytes) -> bool:
        """Whether a result that was found under a former key still holds."""
        return True

    def items(self, sources: Iterable[tuple[str, Path, str]]) -> list[Item]:
        """Items from each video's id, file and content, which has a line for each of its parts."""
        task = make_key(self.name, self.identity())
        return [Item(id, str(p), make_key(task, *of.split("\n")), of) for id, p, of in sources]


class Job(NamedTuple):
    """A task, with all else that a worker on any machine needs."""

    task: VideoTask
    cache: WorkCache
    folder: Path  # that relative paths in the settings start from
    size: int  # in items; no more workers than this are of use
