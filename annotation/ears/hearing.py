"""What the listener makes of a video's sound, once it is known who is on stage."""

from collections.abc import Mapping, Sequence
from math import nan
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from shrike_avqa.annotation.ears.listener import SOURCES, Listener, cell_power, spectra
from shrike_avqa.annotation.vocabulary import family_of
from shrike_avqa.features.loudness import AUDIBLE_DB, loudness

PAUSE_DB = 35  # below the loudest second, from which only the room is heard
# Shares of a second's sound.
PLAYS, PLAYS_OUT_OF_VIEW = 0.035, 0.1  # at which playing and silence are equally likely
PLAINLY = 0.9  # for what is like nothing on stage
FAINT = 0.02  # below which less is no evidence
# A real instrument often sounds like a sound font's copy of a relative, so relatives count too.
KIN = 0.2  # of a relative's share, towards an instrument's being there
RELATIVE, STRANGER = 1.0, 4.0  # the logits that they, and all other sources, count for less
SHARPNESS = 1.5
SWITCH = 1.5  # the cost of starting or stopping, in logits


class Heard(NamedTuple):
    """One second."""

    levels: dict[str, float]  # in decibels, of the instruments that sound; NaN if it is not known
    unseen: tuple[str, ...]
    by_loudness: tuple[str, ...]


class Hearing:
    """The seconds `[T, SAMPLE_RATE]` of one video."""

    def __init__(self, listener: Listener, sound: NDArray[np.float32]) -> None:
        self._levels = torch.from_numpy(loudness(sound))
        self._audible = self._levels > max(AUDIBLE_DB, float(self._levels.max()) - PAUSE_DB)
        power = spectra(torch.from_numpy(sound))
        self._cells = torch.cat([listener(part).cells for part in power.split(64)])
        self._power = cell_power(power)
        self._everything = self._shares(self._cells, 0.5)

    def support(self, instruments: Sequence[str]) -> Tensor:
        """Log odds for each that it is in the video at all; 0 for one that the listener lacks."""
        if not len(shares := self._everything[self._audible]):
            return torch.zeros(len(instruments))
        best = shares.topk(-(-len(shares) // 2), dim=0).values.mean(dim=0)
        kin = torch.tensor([[other in family_of([name]) for other in SOURCES] for name in SOURCES])
        weights = (KIN * kin).fill_diagonal_(1)
        chance = weights.mean(dim=1)
        odds = dict(zip(SOURCES, ((weights @ best + FAINT) / (chance + FAINT)).log(), strict=True))
        return torch.tensor([odds.get(name, 0.0) for name in instruments])

    def among(self, views: Sequence[Mapping[str, bool]]) -> list[Heard]:
        """For each second, from the video's instruments, each with whether it is in view then."""
        known = sorted(name for name in views[0] if name in SOURCES[:-1])
        unknown = tuple(sorted(views[0].keys() - known))
        # Something unseen could be an instrument that the listener does not know.
        unseen = [()] * len(views) if unknown else self._unseen(known)
        sounding: list[dict[str, float]] = [{} for _ in views]
        if known:
            logits = SHARPNESS * torch.stack([self._logits(name, known) for name in known], dim=1)
            strangers = self._strangers(known) - (0 if unknown else STRANGER)
            logits = torch.cat([logits, SHARPNESS * strangers], dim=1)
            shares = self._shares(logits, 0.5)[:, : len(known)]
            in_view = torch.tensor([[view[name] for name in known] for view in views])
            odds = (shares / torch.where(in_view, PLAYS, PLAYS_OUT_OF_VIEW)).log().clamp(min=-6)
            odds[~self._audible] = -99
            levels = self._levels[:, None] + 10 * self._shares(logits, 1).add(1e-9).log10()
            for second, column in _steadied(odds).nonzero().tolist():
                sounding[second][known[column]] = float(levels[second, column])
        return [
            Heard(own | {name: nan for name in unknown if audible and view[name]}, other, unknown)
            for own, other, audible, view in zip(
                sounding, unseen, self._audible, views, strict=True
            )
        ]

    def _logits(self, name: str, rivals: Sequence[str]) -> Tensor:
        """Of each cell, with the help of the relatives that are not on stage."""
        relatives = [SOURCES.index(other) for other in sorted(family_of([name]) - set(rivals))]
        own = self._cells[:, [SOURCES.index(name)]]
        return torch.cat([own, self._cells[:, relatives] - RELATIVE], dim=1).logsumexp(dim=1)

    def _strangers(self, known: Sequence[str]) -> Tensor:
        """The logit of each cell that it is from nothing like those on stage."""
        rest = [number for number, name in enumerate(SOURCES) if name not in family_of(known)]
        return self._cells[:, rest].logsumexp(dim=1, keepdim=True)

    def _unseen(self, known: Sequence[str]) -> list[tuple[str, ...]]:
        """For each second, a source that is plainly heard while nothing like those seen is."""
        familiar = torch.tensor([name in family_of(known) for name in SOURCES])
        strange = self._everything * ~familiar
        odds = (
            (1 - PLAINLY) / PLAINLY * strange.sum(dim=1) / self._everything[:, familiar].sum(dim=1)
        ).log()
        plain = _steadied(odds.clamp(-3, 3).where(self._audible, -99)[:, None])[:, 0]
        shares = F.normalize(strange[plain].sum(dim=0), p=1, dim=0)
        source = SOURCES[int(shares.argmax()) if shares.max() > 0.5 else -1]
        return [(source,) * is_plain for is_plain in plain.tolist()]

    def _shares(self, logits: Tensor, exponent: float) -> Tensor:
        """`[T, sources]`, each cell counting by its power to the `exponent`."""
        weights = F.normalize(self._power**exponent, p=1, dim=1, eps=1e-30)
        return torch.einsum("tsc,tc->ts", logits.softmax(dim=1), weights)


def _steadied(odds: Tensor) -> Tensor:
    """The likeliest seconds of playing, from log odds `[T, players]`: Viterbi's path of two states.

    All that a second passes on is the lead of playing over silence, which one switch can make up.
    """
    leads = odds.clone()
    for second in range(1, len(odds)):
        leads[second] += leads[second - 1].clamp(-SWITCH, SWITCH)
    plays = leads > 0
    for second in reversed(range(len(odds) - 1)):
        plays[second] = plays[second].where(leads[second].abs() > SWITCH, plays[second + 1])
    return plays
