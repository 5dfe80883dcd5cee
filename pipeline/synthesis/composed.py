"""A troupe of real players: their solos side by side, and their sound mixed."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from PIL import Image, ImageOps

from shrike_avqa.annotation.lineup import places_of
from shrike_avqa.features.loudness import loudness
from shrike_avqa.features.video.stored import read_clip
from shrike_avqa.features.video.timeline import SAMPLE_RATE
from shrike_avqa.pipeline.data.videos import Origin
from shrike_avqa.pipeline.synthesis.film import film
from shrike_avqa.pipeline.synthesis.performance import Performance, Player, compose
from shrike_avqa.pipeline.synthesis.solos import Solo

SHORTEST, LONGEST = 6, 60  # seconds
PLAYERS = (0.15, 0.45, 0.28, 0.12)  # the chances of one to four in the picture
TWINS, UNSEEN, CLOSE_UP = 0.2, 0.15, 0.25  # the chances of each, where there is room for it
HEIGHT, WIDTHS = 360, ((480, 640), (540, 640), (640, 720), (720, 840))  # for one to four players
FADE = 160  # samples at each end of a second, against clicks


class Tile(NamedTuple):
    """Where a solo lies in the picture."""

    corner: tuple[int, int]
    size: tuple[int, int]


class Composed:
    """A short solo is repeated, without its pauses. Its level rises and falls as it was played."""

    origin: Origin = "composed"

    def __init__(self, splits: Mapping[str, Sequence[Solo]]) -> None:
        self._splits = splits

    def instruments(self, split: str) -> list[str]:
        return sorted({solo.instrument for solo in self._splits[split]})

    def perform(self, split: str, random: Generator, path: Path) -> Performance:
        seconds = round(SHORTEST * (LONGEST / SHORTEST) ** random.random() ** 2)
        seen, unseen = self._cast(split, random)
        solos, pictures, stems = [*seen, *unseen], [], []
        for solo in solos:
            clip, mirrored = read_clip(solo.clip, solo.steps), random.random() < 0.5
            rows = (np.arange(seconds) + random.integers(len(solo.steps))) % len(solo.steps)
            pictures.append(
                [Image.fromarray(f[:, ::-1] if mirrored else f) for f in clip.frames[rows]]
            )
            stems.append(clip.sound[rows] / clip.sound.std())

        size = int(random.choice(WIDTHS[len(seen) - 1])), HEIGHT
        tiles = _lay_out([frames[0].size for frames in pictures[: len(seen)]], size, random)
        places = places_of([(t.corner[0] + t.size[0] / 2) / size[0] for t in tiles])
        cast = zip((solo.instrument for solo in solos), [*places, None], strict=False)
        planned, close_ups = compose(seconds, [*cast], random), _close_ups(seconds, seen, random)

        fade = np.minimum(
            1, np.minimum(np.arange(SAMPLE_RATE), np.arange(SAMPLE_RATE)[::-1]) / FADE
        )
        sound, players = np.zeros((seconds, SAMPLE_RATE)), []
        for number, (player, stem) in enumerate(zip(planned.players, stems, strict=True)):
            parts = {
                s: stem[s] * fade * 10 ** (level / 20) / 2 for s, level in player.levels.items()
            }
            for second, part in parts.items():
                sound[second] += part
            levels = {second: float(loudness(part)) for second, part in parts.items()}
            hidden = frozenset(second for second, on in close_ups.items() if on != number)
            players.append(Player(player.instrument, player.place, levels, hidden))
        film(path, _frames(_backdrop(size, random), tiles, pictures, close_ups), 1, sound, random)
        return Performance(seconds, tuple(players))

    def _cast(self, split: str, random: Generator) -> tuple[list[Solo], list[Solo]]:
        """Who is seen, from left to right, and who is only heard. No instrument is favoured."""
        kinds = random.permutation(self.instruments(split)).tolist()
        count = int(random.choice(len(PLAYERS), p=PLAYERS)) + 1
        unseen = kinds[count : count + (random.random() < UNSEEN)]
        kinds = kinds[:count]
        if count > 1 and random.random() < TWINS:
            kinds = [kinds[0], *kinds[: count - 1]]
        chosen: list[Solo] = []
        for kind in [*random.permutation(kinds).tolist(), *unseen]:
            pool = [solo for solo in self._splits[split] if solo.instrument == kind]
            pool = [solo for solo in pool if solo not in chosen] or pool
            chosen.append(pool[random.integers(len(pool))])
        return chosen[: len(kinds)], chosen[len(kinds) :]


def _lay_out(
    shapes: Sequence[tuple[int, int]], size: tuple[int, int], random: Generator
) -> list[Tile]:
    """A row of uneven heights and gaps. A wide picture loses a little of each side."""
    aspects = np.array([min(w / h, max(1, 0.8 * w / h)) for w, h in shapes])
    heights = random.uniform(0.75, 1, len(shapes))
    gaps = random.dirichlet(np.ones(len(shapes) + 1))
    filled = random.uniform(0.85, 1)
    if len(shapes) == 1:  # A solo is plainly at one side, or plainly in the middle.
        side = random.integers(3) if aspects[0] <= 1 else 1
        gaps, filled = np.array([side, 2 - side]) / 2, 1 if side == 1 else 0.42
    heights *= min(filled * size[0] / (aspects @ heights), size[1] / heights.max())
    widths = aspects * heights
    lefts = (gaps[:-1] * (size[0] - widths.sum()) + widths).cumsum() - widths
    tops = (size[1] - heights) * random.uniform(0.2, 1, len(shapes))
    boxes = np.stack([lefts, tops, widths, heights], axis=1).astype(int).tolist()
    return [Tile((left, top), (width, height)) for left, top, width, height in boxes]


def _close_ups(seconds: int, seen: Sequence[Solo], random: Generator) -> dict[int, int]:
    """The player who fills the picture, in each second in which one does."""
    if len(seen) < 2 or random.random() > CLOSE_UP:
        return {}
    length = int(random.integers(2, seconds // 3 + 1))
    start = int(random.integers(seconds - length + 1))
    return dict.fromkeys(range(start, start + length), int(random.integers(len(seen))))


def _backdrop(size: tuple[int, int], random: Generator) -> Image.Image:
    """Patches of light and colour, with folds like a curtain's."""
    colour = random.uniform(30, 200, 3)
    light, folds = (
        Image.fromarray(random.normal(colour, 30, (*grid, 3)).clip(0, 255).astype(np.uint8))
        for grid in ((3, 4), (1, int(random.integers(8, 60))))
    )
    return Image.blend(light.resize(size), folds.convert("L").convert("RGB").resize(size), 0.4)


def _frames(
    backdrop: Image.Image,
    tiles: Sequence[Tile],
    pictures: Sequence[Sequence[Image.Image]],
    close_ups: Mapping[int, int],
) -> Iterator[Image.Image]:
    for second in range(len(pictures[0])):
        frame = backdrop.copy()
        if second in close_ups:
            near = ImageOps.contain(pictures[close_ups[second]][second], frame.size)
            frame.paste(near, ((frame.width - near.width) // 2, (frame.height - near.height) // 2))
        else:
            for tile, frames in zip(tiles, pictures, strict=False):
                frame.paste(ImageOps.fit(frames[second], tile.size), tile.corner)
        yield frame
