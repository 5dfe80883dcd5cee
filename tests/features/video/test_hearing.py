"""The sound that a listener hears, however channels and tracks are laid out."""

import numpy as np
import pytest

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.video import clip as clip_module
from shrike_avqa.features.video.clip import make_clip, may_be_misread
from shrike_avqa.features.video.cut import cut_segments
from tests.features.video.checks import PYAV, assert_sounds, clip_of, mended, pitches, unchanged
from tests.features.video.fixtures import LEVEL, convert, pitch, write_video

pytestmark = pytest.mark.system

SECONDS = range(4)
TONE = f"{LEVEL}*sin(2*PI*(300+70*floor(t))*t)"
OTHER = f"{LEVEL}*sin(2*PI*3000*t)"
HISS = "0.001*(random(0)-0.5)"
PCM = "-c:a pcm_s16le"
FIRST_IS_DEFAULT = "-disposition:a:0 default"


def write(folder, name, *tracks, options=""):
    """Each track is a formula of the time `t`, with `|` between its channels."""
    picture = write_video(folder / "picture.mp4", len(SECONDS), fps=25, audio=None)
    inputs = [f"-f lavfi -i aevalsrc='{track}':s=48000:d={len(SECONDS)}" for track in tracks]
    maps = [f"-map {number}" for number in range(len(tracks) + 1)]
    return convert(picture, name, " ".join([*inputs, *maps, "-c:v copy", options]))


def only(channel, count, sound=TONE, rest="0"):
    return "|".join(sound if number == channel else rest for number in range(count))


def assert_level(clip, share):
    np.testing.assert_allclose(clip.sound.std(axis=1), share * LEVEL / 2**0.5, rtol=0.04)


# Tracks, options, and the level that the clip must have.
LOST = {
    "antiphase.mp4": ([f"{TONE}|-{TONE}"], "", 1),
    "unequal.mp4": ([f"{TONE}|-0.9*{TONE}"], "", 0.95),
    "loud_unequal.mkv": ([f"2*{TONE}|-1.6*{TONE}"], PCM, 1.8),
    "quiet_antiphase.mkv": ([f"0.02*{TONE}|-0.02*{TONE}"], PCM, 0.02),
    "half_antiphase.mkv": ([f"{TONE}|if(lt(t,2),1,-1)*{TONE}"], "-c:a flac -frame_size 4800", 1),
    "two_pairs.mov": ([f"{TONE}|{TONE}|-{TONE}|-{TONE}"], PCM, 1),
    "one_of_six.mp4": ([only(2, 6, f"0.3*{TONE}")], "", 0.3),
    "one_of_eight.mov": ([only(7, 8, rest=HISS)], PCM, 1),
    "one_of_sixteen.mov": ([only(11, 16)], PCM, 1),
    "unknown_layout.mkv": ([only(9, 11)], PCM, 1),
    "first_silent.mp4": (["0|0", f"{TONE}|{TONE}"], FIRST_IS_DEFAULT, 1),
    "first_hisses.mkv": ([HISS, TONE], FIRST_IS_DEFAULT, 1),
    "first_silent.ts": (["0", TONE], "", 1),
    "first_empty.mkv": ([OTHER, TONE], f"{PCM} -filter:a:0 atrim=end=0 {FIRST_IS_DEFAULT}", 1),
    "first_damaged.mp4": ([OTHER, TONE], "-bsf:a:0 noise=amount=2", 1),
    "second_antiphase.mkv": (["0", f"{TONE}|-{TONE}"], PCM, 1),
    "camera.mxf": (["0", "0", TONE, f"0.5*{TONE}"], "-c:v mpeg2video -c:a pcm_s24le", 0.75),
    "camera.mov": ([HISS, TONE, "0", "0"], PCM, 1),
    "taking_turns.mov": ([f"lt(t,2)*{TONE}", f"gte(t,2)*{TONE}"], PCM, 1),
    "commentary.mkv": ([OTHER, TONE], "-disposition:a:0 default+comment", 1),
    "described.ts": (
        [OTHER, TONE],
        "-disposition:a:0 visual_impaired -metadata:s:a language=eng",
        1,
    ),
    "described.mp4": ([OTHER, TONE], "-disposition:a:0 visual_impaired+descriptions", 1),
    "commentary_last.mkv": (["0", OTHER, TONE], "-disposition:a:1 comment", 1),
    "only_commentary_sounds.mkv": (["0", TONE], "-disposition:a:1 comment", 1),
    "radio_first.ts": ([OTHER, TONE], "-program st=1 -program st=0:st=2", 1),
}
ORDINARY = {
    "stereo.mp4": ([f"{TONE}|0.5*{TONE}"], "", 0.75),
    "quiet.mp4": ([f"0.01*{TONE}|0.01*{TONE}"], "", 0.01),
    "left_only.mkv": ([f"0.1*{TONE}|0"], PCM, 0.05),
    "wide.mkv": ([f"0.1*{TONE}|-0.03*{TONE}"], PCM, 0.035),
    "centre_only.mp4": ([only(2, 6)], "", 1 / 6),
    "quiet_film.mkv": ([only(2, 6, f"0.1*{TONE}", f"0.004*{TONE}")], PCM, 0.02),
    "silent.mp4": (["0|0"], "", 0),
    "all_silent.mkv": (["0|0", "0|0"], PCM, 0),
    "two_languages.mp4": ([TONE, OTHER], "", 1),
    "quiet_first.mkv": ([f"0.05*{TONE}", OTHER], PCM, 0.05),
    "camera.mov": ([TONE, TONE, "0", "0"], PCM, 1),
    "own_first.ts": ([TONE, OTHER], "-program st=0:st=1 -program st=2", 1),
}


@pytest.mark.parametrize("name", LOST)
def test_sound_that_a_plain_reading_loses(tmp_path, name):
    tracks, options, level = LOST[name]
    info, clip = mended(write(tmp_path, name, *tracks, options=options))
    assert info.has_sound
    assert_level(clip, level)
    clip.sound[:] /= level
    assert_sounds(clip, SECONDS)


@pytest.mark.parametrize("name", ORDINARY)
def test_an_ordinary_file_keeps_the_average_of_its_first_track(tmp_path, name):
    tracks, options, level = ORDINARY[name]
    assert_level(unchanged(write(tmp_path, name, *tracks, options=options))[1], level)


def test_one_cancelled_note_is_not_a_fault(tmp_path):
    path = write_video(tmp_path / "a.mkv", 10, audio="pcm_s16le")
    invert = r"-af aeval=val(0)|if(lt(t\,1)\,-1\,1)*val(0):c=stereo"
    unchanged(convert(path, "b.mkv", f"-c:v copy {PCM} {invert}"))


def test_a_silent_programme_never_takes_the_sound_of_another(tmp_path):
    programmes = "-program st=1 -program st=0:st=2"
    assert not clip_of(write(tmp_path, "a.ts", OTHER, "0", options=programmes))[1].sound.any()


def test_a_programme_without_sound_has_none(tmp_path):
    info, clip = mended(write(tmp_path, "a.ts", OTHER, options="-program st=1 -program st=0"))
    assert not info.has_sound
    assert not clip.sound.any()


@pytest.mark.parametrize("order", ["st=1:st=3 -program st=0:st=2", "st=0:st=2 -program st=1:st=3"])
def test_picture_and_sound_are_of_one_programme(tmp_path, order):
    """Stream 3 is a negative of the picture, and its programme has the other sound."""
    options = f"-map 0 -c:v:1 libx264 -filter:v:1 negate -c:a ac3 -program {order}"
    _, clip = clip_of(write(tmp_path, "a.ts", OTHER, TONE, options=options))
    negative = clip.frames[0, 0, 0].max() < 100
    assert pitches(clip) == [3000 if negative else pitch(second) for second in SECONDS]


@pytest.mark.parametrize(
    ("first", "options"),
    [(TONE, "-bsf:a:0 noise=amount=2 -disposition:a:1 comment"), ("0", "-bsf:a:1 noise=amount=2")],
)
def test_damaged_sound_is_refused_unless_an_equal_track_is_whole(tmp_path, first, options):
    with pytest.raises(UnreadableVideo, match="sound is damaged"):
        make_clip(write(tmp_path, "a.mkv", first, OTHER, options=f"-c:a aac {options}"), PYAV)


def test_a_track_without_a_decoder_is_passed_over(tmp_path):
    path = write(tmp_path, "a.mkv", OTHER, TONE, options=f"-c:a:0 flac {FIRST_IS_DEFAULT}")
    path.write_bytes(path.read_bytes().replace(b"A_FLAC", b"A_NONE"))
    assert_sounds(unchanged(path)[1], SECONDS)


@pytest.mark.parametrize("name", ["antiphase.mp4", "camera.mov", "radio_first.ts"])
def test_a_segment_has_the_clips_sound(tmp_path, name):
    tracks, options, _ = LOST[name]
    cut_segments(write(tmp_path, name, *tracks, options=options), [2], [tmp_path / "cut.mp4"])
    assert pitches(clip_of(tmp_path / "cut.mp4")[1]) == [pitch(2)]


def test_a_segment_in_a_rest_keeps_the_clips_track(tmp_path):
    path = write(tmp_path, "a.mp4", f"lt(t,1.5)*{TONE}", OTHER)
    cut_segments(path, [3], [tmp_path / "cut.mp4"])
    assert pitches(clip_of(tmp_path / "cut.mp4")[1]) == [0]


@pytest.mark.parametrize("tracks", [[f"{TONE}|{TONE}"], [f"0.01*{TONE}"], [TONE, OTHER], []])
def test_most_files_are_cleared_by_their_header_and_clip(tmp_path, monkeypatch, tracks):
    path = write(tmp_path, "a.mp4", *tracks)
    data = make_clip(path, PYAV).clip_bytes
    monkeypatch.delattr(clip_module, "probe")
    assert not may_be_misread(path, data)


def test_a_source_that_cannot_be_read_is_in_doubt(tmp_path):
    data = make_clip(write_video(tmp_path / "a.mp4"), PYAV).clip_bytes
    assert may_be_misread(tmp_path / "gone.mp4", data)
