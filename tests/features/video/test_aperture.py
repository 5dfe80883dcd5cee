"""Pictures with a margin that their container says to hide."""

import struct
from fractions import Fraction

import numpy as np
import pytest

from shrike_avqa.features.video.cut import cut_segments
from tests.features.video.checks import (
    DECORD,
    assert_looks_right,
    assert_shows,
    clip_of,
    mended,
    unchanged,
)
from tests.features.video.fixtures import draw, write_video
from tests.features.video.test_decord import needs_decord

MARGINS = LEFT, TOP, RIGHT, BOTTOM = 40, 6, 8, 26
RED = (255, 0, 0)


def write(path, size=(96, 64), quarters=0, aspect=1, **video):
    """A picture of `size` in a red margin, stored so that `quarters` turns make it upright."""

    def paint(number, full):
        frame = np.full((full[1], full[0], 3), RED, np.uint8)
        upright = draw(number, size[::-1] if quarters % 2 else size)
        frame[TOP:-BOTTOM, LEFT:-RIGHT] = np.rot90(upright, -quarters)
        return frame

    def prepare(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)
        if quarters:
            stream.set_display_rotation(90 * quarters)

    full = (size[0] + LEFT + RIGHT, size[1] + TOP + BOTTOM)
    return write_video(path, 2, full, paint=paint, prepare=prepare, **video)


def add_clap(path, width, height, x=(LEFT - RIGHT) // 2, y=(TOP - BOTTOM) // 2, over=1):
    """Append the box to the first track's description. The index is last, so no offset moves."""
    data = bytearray(path.read_bytes())
    box = struct.pack(">I4sIIIIiIiI", 40, b"clap", width, over, height, over, x, over, y, over)
    at = data.rindex(b"moov")
    for name in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = data.index(name, at)
        size = int.from_bytes(data[at - 4 : at])
        data[at - 4 : at] = (size + len(box)).to_bytes(4)
    data[at - 4 + size : at - 4 + size] = box
    path.write_bytes(data)
    return path


def add_crop(path, size, margins=MARGINS, shown=None):
    """Rewrite a live Matroska file's Video element, and the sizes of the two that hold it."""

    def element(name, content):
        return bytes.fromhex(name) + (1 << 56 | len(content)).to_bytes(8) + content

    def span(at):
        width = 9 - data[at].bit_length()
        return at + width, at + width + int.from_bytes(data[at : at + width]) % (1 << 7 * width)

    data = path.read_bytes()
    tracks = data.rindex(bytes.fromhex("1654ae6b"))
    start, end = span(tracks + 4)
    entry, entry_end = span(data.index(b"\xae", start + 6 * (data[start] == 0xBF)) + 1)
    video = data.index(b"\xe0", data.index(b"\x83\x81\x01", entry) + 11)
    full = size[0] + margins[0] + margins[2], size[1] + margins[1] + margins[3]
    names = ("b0", "ba", "54cc", "54bb", "54dd", "54aa", "54b0", "54ba")
    values = zip(names, (*full, *margins, *(shown or ())), strict=False)
    new = element("e0", b"".join(element(name, value.to_bytes(2)) for name, value in values))
    new = element("ae", data[entry:video] + new + data[span(video + 1)[1] : entry_end])
    path.write_bytes(data[:tracks] + element("1654ae6b", new + data[entry_end:end]) + data[end:])
    return path


def assert_cropped(clip, shape=(64, 96)):
    assert clip.frames.shape[1:3] == shape
    assert_shows(clip, range(len(clip.frames)), slack=1)
    assert_looks_right(clip)
    redness = clip.frames[..., 0].astype(int) - clip.frames[..., 1]
    assert redness.max() < 100


@pytest.mark.parametrize("ending", ["mov", "mp4"])
@pytest.mark.parametrize("quarters", range(4))
def test_the_clean_aperture_is_cut_before_turning(tmp_path, ending, quarters):
    size = (64, 96) if quarters % 2 else (96, 64)
    assert_cropped(mended(add_clap(write(tmp_path / f"a.{ending}", size, quarters), *size))[1])


@pytest.mark.parametrize(("size", "quarters"), [((48, 64), 0), ((32, 96), 1)])
def test_the_clean_aperture_counts_stored_pixels(tmp_path, size, quarters):
    assert_cropped(mended(add_clap(write(tmp_path / "a.mov", size, quarters, 2), *size))[1])


def test_a_track_header_of_the_clean_size_is_no_pixel_aspect(tmp_path):
    path = add_clap(write(tmp_path / "a.mov"), 96, 64)
    data = path.read_bytes().replace(b"pasp", b"free")
    stored, clean = (struct.pack(">II", w << 16, h << 16) for w, h in ((144, 96), (96, 48)))
    assert stored in data
    path.write_bytes(data.replace(stored, clean))
    assert_cropped(mended(path)[1], (64, 128))


def test_fractions_and_interlacing(tmp_path):
    path = write(tmp_path / "a.mov", options={"flags": "+ildct"})
    assert_cropped(mended(add_clap(path, 96 * 7 + 1, 64 * 7, 16 * 7, -10 * 7, over=7))[1])


@pytest.mark.parametrize(
    "clap", [(144, 96, 0, 0, 1), (200, 64, 0, 0, 1), (96, 64, 90, 0, 1), (0,) * 5]
)
def test_a_whole_or_senseless_aperture_changes_nothing(tmp_path, clap):
    _, clip = unchanged(add_clap(write(tmp_path / "a.mov"), *clap))
    assert clip.frames.shape[1:3] == (96, 144)


@pytest.mark.parametrize(
    ("size", "shown"), [((96, 64), None), ((96, 64), (96, 64)), ((48, 64), (96, 64))]
)
def test_matroska_crop_and_display_size(tmp_path, size, shown):
    path = write(tmp_path / "a.mkv", size, muxer={"live": "1"})
    assert_cropped(mended(add_crop(path, size, shown=shown))[1])


def test_a_crop_that_the_decoder_has_made_is_not_made_again(tmp_path):
    path = write_video(tmp_path / "a.mkv", 2, (96, 56), muxer={"live": "1"})
    assert_cropped(unchanged(add_crop(path, (96, 56), (0, 0, 0, 8)))[1], (56, 96))


@needs_decord
def test_decord_crops_too(tmp_path):
    assert_cropped(mended(add_clap(write(tmp_path / "a.mp4"), 96, 64), DECORD)[1])


@pytest.mark.system
def test_a_segment_is_cropped(tmp_path):
    cut_segments(add_clap(write(tmp_path / "a.mov"), 96, 64), [0], [tmp_path / "cut.mp4"])
    assert_cropped(clip_of(tmp_path / "cut.mp4")[1])
