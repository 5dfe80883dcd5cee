"""The two jobs of a language model: describing segments, and answering questions itself."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from shrike_avqa.annotation.backends.interface import Failure, Moment, Reply
from shrike_avqa.annotation.backends.request import LanguageModel, Request


@dataclass(frozen=True)
class SegmentAnnotator:
    """Asks about each segment alone. The model sees one stream, so its batches span videos."""

    model: LanguageModel
    sound: bool

    def annotate(self, videos: Iterable[Sequence[Moment]]) -> Iterator[list[Reply | Failure]]:
        """One list a video, in order, each given as soon as it is whole."""
        sizes: deque[int] = deque()

        def requests() -> Iterator[Request]:
            for moments in videos:
                sizes.append(len(moments))
                yield from (Request([moment], self.sound) for moment in moments)

        waiting: deque[Reply | Failure] = deque()
        for result in self.model.reply(requests()):
            waiting.append(result)
            while sizes and sizes[0] <= len(waiting):
                yield [waiting.popleft() for _ in range(sizes.popleft())]
        yield from ([] for _ in sizes)  # any that are left have no segments


@dataclass(frozen=True)
class DirectAnswerer:
    """Shows the model all the moments of a video, then a question."""

    model: LanguageModel
    sound: bool

    def answer(self, items: Iterable[tuple[Sequence[Moment], str]]) -> Iterator[Reply | Failure]:
        """One result an item, in order."""
        return self.model.reply(Request(moments, self.sound, text) for moments, text in items)
