"""What a per-video step is, and the records that pass between it and its workers."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import ClassVar, Literal, NamedTuple

from shrike_avqa.pipeline.settings import RunSettings
from shrike_avqa.pipeline.work.cache import WorkCache, make_key
from shrike_avqa.record import Record


class Item(NamedTuple):
    """One video for one step."""

    id: str
    path: str
    key: str
    steps: Sequence[int] = ()  # of a clip, where only some are wanted
    question: str = ""  # for a step that answers one
    sound_path: str = ""  # another clip, whose sound is heard in place of this one's


class Outcome(NamedTuple):
    """How an item ended. With neither field set, its result is in the cache."""

    key: str
    problem: str | None = None
    partial: str | None = None  # what there is of a result that must not be cached


class Problem(NamedTuple):
    """What a step gives in place of a result."""

    reason: str
    partial: str | None = None


class Step(Record):
    """Work on videos. A step is rebuilt from its fields in each worker, and knows no executor."""

    name: ClassVar[str]
    unit: ClassVar[str] = "video"
    # For a step that opens users' files, a worker's crash or hang is that file's doing.
    opens_sources: ClassVar[bool] = False

    run: RunSettings

    @abstractmethod
    def identity(self) -> object:
        """As JSON values, the settings that change the result and the version of the code."""

    @abstractmethod
    def compute(self, items: Sequence[Item]) -> Iterator[bytes | Problem]:
        """One result an item, in order, each as soon as it is ready. This runs in a worker."""

    @property
    def needs(self) -> Literal["core", "device", "server"]:
        """What one worker takes for itself."""
        return "device"

    def session(self) -> AbstractContextManager[object]:
        """Held by the stage while there is work to do, and only then."""
        return nullcontext()

    def items(self, sources: Sequence[tuple[str, Path, str]]) -> list[Item]:
        """Items from each video's id, file, and a digest or key that stands for its content."""
        identity = make_key(self.name, self.identity())
        return [Item(id, str(path), make_key(identity, content)) for id, path, content in sources]


class Job(NamedTuple):
    """A step, with all else that a worker on any machine needs."""

    step: Step
    cache: WorkCache
    folder: Path  # that relative paths in the settings start from
    batches: int  # no more workers than this are of use
