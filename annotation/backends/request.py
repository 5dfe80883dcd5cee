"""What the language-model back ends share: one task, many requests, one reply to each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from annotation.grammar import Grammar

if TYPE_CHECKING:
    from annotation.backends.interface import Failure, Moment, Reply

SAMPLE_RATE = 16_000


@dataclass(frozen=True)
class Task:
    """What all the requests of a run have in common. The instruction opens each of them."""

    instruction: str
    grammar: Grammar
    sound: bool


@dataclass(frozen=True)
class Request:
    """The moments to look at, and the question that follows them, if there is one."""

    moments: Sequence[Moment]
    question: str = ""


class LanguageModel(Protocol):
    """A model that has been given its task."""

    def reply(self, requests: Iterable[Request]) -> Iterator[Reply | Failure]:
        """One result a request, in order. Reads only as far ahead as its batches need."""
        ...

    def hears(self, probe: Request) -> bool:
        """Whether the probe's sound reaches the model."""
        ...
