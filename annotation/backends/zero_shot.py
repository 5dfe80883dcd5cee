"""An annotator with no language model: eyes that work by the shot, and ears by the second."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import log10

import numpy as np
import torch
from numpy.typing import NDArray
from PIL.Image import Image

from shrike_avqa.annotation.backends.interface import Failure, Moment, Reply
from shrike_avqa.annotation.ears.hearing import Heard, Hearing
from shrike_avqa.annotation.ears.listener import Listener
from shrike_avqa.annotation.eyes.detector import Boxes
from shrike_avqa.annotation.eyes.namer import Naming
from shrike_avqa.annotation.eyes.players import find_players
from shrike_avqa.annotation.eyes.shots import find_shots
from shrike_avqa.annotation.lineup import Figure, graph_of
from shrike_avqa.annotation.roster import Member, cast_shots
from shrike_avqa.annotation.schema import Evidence
from shrike_avqa.annotation.vocabulary import NOTHING


@dataclass(frozen=True)
class ZeroShot:
    """Without a `listener` it says only who is where."""

    instruments: Sequence[str]
    detect: Callable[[NDArray[np.uint8]], Boxes]
    name: Callable[[list[Image]], Naming]
    listener: Listener | None

    def annotate(self, videos: Iterable[Sequence[Moment]]) -> Iterator[list[Reply | Failure]]:
        for moments in videos:
            hearing, support = None, torch.zeros(len(self.instruments))
            if self.listener:
                hearing = Hearing(self.listener, np.stack([moment.sound for moment in moments]))
                support = hearing.support(self.instruments)
            stages = self._stages([moment.frame for moment in moments], support)
            views = [{self.instruments[m.kind]: False for m in stage} for stage in stages]
            for view, stage in zip(views, stages, strict=True):
                view |= {self.instruments[m.kind]: True for m in stage if m.in_view}
            heard = hearing.among(views) if hearing else [None] * len(stages)
            yield [*map(self._describe, stages, heard)]

    def _stages(self, frames: list[NDArray[np.uint8]], support: torch.Tensor) -> list[list[Member]]:
        """The players, for each frame."""
        shots = find_shots(frames)
        pairs = [(frames[shot.typical], frames[shot.other]) for shot in shots]
        seen = [find_players(pair, self.detect(pair[0]), self.name) for pair in pairs]
        *casts, blank = cast_shots(seen, [len(shot.steps) / len(frames) for shot in shots], support)
        of_step = {
            step: cast for shot, cast in zip(shots, casts, strict=True) for step in shot.steps
        }
        return [of_step.get(step, blank) for step in range(len(frames))]

    def _describe(self, stage: list[Member], heard: Heard | None) -> Reply:
        """The ears cannot tell two of a kind apart, so both play, each with half of the sound."""
        names = [self.instruments[member.kind] for member in stage]
        counts, levels = Counter(names), heard.levels if heard else {}
        each = {name: levels[name] - 10 * log10(counts[name]) for name in levels}
        figures = [
            Figure(name, member.place, each.get(name), member.in_view)
            for name, member in zip(names, stage, strict=True)
        ]
        evidence = Evidence(
            unseen=heard.unseen if heard else (),
            by_loudness=heard.by_loudness if heard else (),
            doubt=round(max((member.doubt for member in stage if member.in_view), default=0), 2),
        )
        lines = map(" ".join, graph_of(figures, hears=heard is not None))
        return Reply("\n".join(lines) or NOTHING, evidence=evidence)
