"""What the pipeline asks of an annotator."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from shrike_avqa.annotation.schema import Evidence

# Gives what was stored under a description in JSON values, or else makes it and stores it.
Remember = Callable[[object, Callable[[], bytes]], bytes]


@dataclass(frozen=True)
class Moment:
    """One segment: an RGB frame `[height, width, 3]` and its second of 16 kHz mono sound."""

    frame: NDArray[np.uint8]
    sound: NDArray[np.float32]


@dataclass(frozen=True)
class Reply:
    """A model's raw words. `cut_off` says that it ran out of tokens before it had finished."""

    text: str
    cut_off: bool = False
    evidence: Evidence | None = None


@dataclass(frozen=True)
class Failure:
    """A request that got no reply. It is never kept as a result."""

    reason: str


@dataclass(frozen=True)
class Resources:
    """How a back end may work. Nothing here changes what it is asked."""

    device: str
    batch_size: int
    timeout: float
    served: str | None = None  # the model that a server must go on saying it runs
    remember: Remember = lambda description, make: make()


class Annotator(Protocol):
    """A loaded model that describes segments, one triplet a line."""

    def annotate(self, videos: Iterable[Sequence[Moment]]) -> Iterator[list[Reply | Failure]]:
        """One list a video, in order, each given as soon as it is whole.

        Raises `InputError` when going on is pointless, as with a dead server.
        """
        ...


class Answerer(Protocol):
    """A loaded model that answers questions itself, with no scene graph."""

    def answer(self, items: Iterable[tuple[Sequence[Moment], str]]) -> Iterator[Reply | Failure]:
        """One result for each pair of a video's moments and a question, in order."""
        ...
