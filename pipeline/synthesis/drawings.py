"""The six instruments, each drawn on a transparent square of 200 units."""

from collections.abc import Callable

from PIL import Image
from PIL.ImageDraw import ImageDraw

SIDE = 200
INK, WOOD, DARK_WOOD, BRASS, STEEL = "#1b1b1b", "#d9963f", "#4e2c12", "#f0b922", "#b9bec4"


def _piano(pen: ImageDraw) -> None:
    pen.rectangle((4, 30, 196, 130), INK)
    pen.rectangle((70, 44, 130, 82), "#f4efe2")
    for left in (10, 176):
        pen.rectangle((left, 130, left + 14, 190), INK)
    for key in range(14):
        left = 9 + key * 13
        pen.rectangle((left, 92, left + 12, 138), "white", INK)
    for key in range(13):
        if key % 7 not in (2, 6):
            pen.rectangle((18 + key * 13, 92, 25 + key * 13, 119), INK)


def _neck(pen: ImageDraw, bottom: int, bridge: int, strings: int) -> None:
    pen.rectangle((93, 22, 107, bottom), DARK_WOOD)
    pen.rounded_rectangle((89, 0, 111, 26), 4, DARK_WOOD)
    for peg in range(3):
        pen.line((83, 5 + 8 * peg, 117, 5 + 8 * peg), STEEL, 2)
    for fret in range(30, bottom, 9):
        pen.line((93, fret, 107, fret), STEEL)
    pen.rectangle((86, bridge, 114, bridge + 5), DARK_WOOD)
    for string in range(strings):
        x = 95 + string * 10 / (strings - 1)
        pen.line((x, 10, x, bridge), "#e8e8e8")


def _acoustic_guitar(pen: ImageDraw) -> None:
    for grow, colour in ((2, DARK_WOOD), (0, WOOD)):
        pen.ellipse((68 - grow, 80 - grow, 132 + grow, 140 + grow), colour)
        pen.ellipse((56 - grow, 118 - grow, 144 + grow, 197 + grow), colour)
    pen.ellipse((86, 112, 114, 140), INK, DARK_WOOD, 2)
    _neck(pen, 112, 164, 4)


def _banjo(pen: ImageDraw) -> None:
    pen.ellipse((56, 110, 144, 198), STEEL, INK)
    pen.ellipse((63, 117, 137, 191), "#fbf7ea", INK)
    for hook in range(0, 360, 20):
        pen.arc((54, 108, 146, 200), hook, hook + 4, INK, 8)
    _neck(pen, 118, 168, 3)


def _drum(pen: ImageDraw) -> None:
    pen.ellipse((25, 135, 175, 185), "#c42127", INK, 3)
    pen.rectangle((25, 92, 175, 160), "#c42127")
    zigzag = [(25 + 18.75 * i, (112, 170)[i % 2] + 9 - abs(i - 4) ** 2) for i in range(9)]
    pen.line(zigzag, "white", 3)
    pen.ellipse((25, 66, 175, 118), "#f7f1de", STEEL, 6)
    for start, end in (((20, 15), (92, 84)), ((180, 15), (108, 84))):
        pen.line((*start, *end), WOOD, 6)
        pen.circle(end, 7, WOOD, DARK_WOOD)


def _xylophone(pen: ImageDraw) -> None:
    pen.line((4, 58, 196, 84), DARK_WOOD, 7)
    pen.line((4, 146, 196, 120), DARK_WOOD, 7)
    colours = (
        "#e53030",
        "#f58a1f",
        "#f7d51d",
        "#45b649",
        "#22b8c9",
        "#2a62d4",
        "#8a3fc7",
        "#ec5fa6",
    )
    for bar, colour in enumerate(colours):
        left, trim = 8 + bar * 23.5, bar * 5
        pen.rounded_rectangle((left, 36 + trim, left + 19, 168 - trim), 4, colour, INK)
        for y in (60 + bar * 3.2, 144 - bar * 3.2):
            pen.circle((left + 9.5, y), 2.5, "white")
    for start, end in (((70, 198), (128, 160)), ((196, 196), (164, 152))):
        pen.line((*start, *end), WOOD, 4)
        pen.circle(end, 8, "#e53030", INK)


def _trumpet(pen: ImageDraw) -> None:
    edge = "#94690a"
    pen.rounded_rectangle((38, 96, 138, 136), 18, None, BRASS, 7)
    pen.line((8, 96, 150, 96), BRASS, 8)
    flare = [(120 + 7 * i, 4 + 0.032 * i**3) for i in range(11)]
    pen.polygon(
        [(x, 96 - y) for x, y in flare] + [(x, 96 + y) for x, y in flare[::-1]], BRASS, edge
    )
    pen.ellipse((183, 60, 198, 132), "#ffe184", edge, 2)
    pen.polygon(((2, 88), (16, 94), (16, 98), (2, 104)), STEEL)
    for valve in (68, 84, 100):
        pen.rectangle((valve, 82, valve + 9, 142), BRASS, edge)
        pen.line((valve + 4, 68, valve + 4, 82), STEEL, 3)
        pen.rounded_rectangle((valve - 2, 64, valve + 11, 69), 2, "white", edge)


_DRAWINGS: dict[str, Callable[[ImageDraw], None]] = {
    "piano": _piano,
    "acoustic_guitar": _acoustic_guitar,
    "banjo": _banjo,
    "drum": _drum,
    "xylophone": _xylophone,
    "trumpet": _trumpet,
}


def draw_instrument(name: str) -> Image.Image:
    """An RGBA picture, `SIDE` pixels square."""
    picture = Image.new("RGBA", (SIDE, SIDE))
    _DRAWINGS[name](ImageDraw(picture))
    return picture
