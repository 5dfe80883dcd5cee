"""What the language-model back ends share: one task, many requests, one reply to each."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeVar

from shrike_avqa.annotation.grammar import Grammar

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    from shrike_avqa.annotation.backends.interface import Failure, Moment, Reply

Part = TypeVar("Part")


@dataclass(frozen=True)
class Task:
    """What all the requests of a run have in common. The instruction opens each of them."""

    instruction: str
    grammar: Grammar


@dataclass(frozen=True)
class Request:
    """The moments to look at, whether to listen too, and the question that follows, if any."""

    moments: Sequence[Moment]
    sound: bool
    question: str = ""

    def parts(
        self,
        picture: Callable[[NDArray[np.uint8]], Part],
        sound: Callable[[NDArray[np.float32]], Part],
        text: Callable[[str], Part],
    ) -> list[Part]:
        """The user's turn in a model's own notation: each frame with its sound, then the text."""
        parts = []
        for moment in self.moments:
            parts.append(picture(moment.frame))
            if self.sound:
                parts.append(sound(moment.sound))
        return [*parts, text(self.question)] if self.question else parts


class LanguageModel(Protocol):
    """A model that has been given its task."""

    def reply(self, requests: Iterable[Request]) -> Iterator[Reply | Failure]:
        """One result a request, in order. Reads only as far ahead as its batches need."""
        ...

    def prompt_tokens(self, request: Request) -> int | None:
        """How many tokens the model gets for this request, or None if it will not say."""
        ...
