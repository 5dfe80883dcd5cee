"""Choose a file's picture, and rank its sound tracks, by what the header says of them."""

from collections.abc import Iterable, Sequence

import av
from av.stream import Disposition, Stream

from shrike_avqa.errors import UnreadableVideo

NOT_FILM = Disposition.attached_pic | Disposition.timed_thumbnails
SPOKEN_OVER = (
    Disposition.comment
    | Disposition.descriptions
    | Disposition.visual_impaired
    | Disposition.hearing_impaired
)


def choose_picture(streams: Iterable[av.VideoStream]) -> av.VideoStream | None:
    """The stream marked as the default, or else the first, of those that have a decoder."""
    films = [stream for stream in streams if not stream.disposition & NOT_FILM]
    _prepare(films)
    return max(films, key=standing, default=None)


def rank_tracks(streams: Iterable[av.AudioStream]) -> list[av.AudioStream]:
    """As for the picture, best first, but commentary comes last even if it is the default."""
    tracks = sorted(streams, key=lambda s: (not is_commentary(s), standing(s)), reverse=True)
    _prepare(tracks)
    return tracks


def standing(stream: Stream) -> tuple[bool, bool]:
    return bool(stream.codec_context), bool(stream.disposition & Disposition.default)


def is_commentary(track: av.AudioStream) -> bool:
    """Whether it is marked as commentary, audio description or a mix that favours speech."""
    return bool(track.disposition & SPOKEN_OVER)


def _prepare(ranked: Sequence[Stream]) -> None:
    known = [stream for stream in ranked if stream.codec_context]
    if ranked and not known:
        raise UnreadableVideo(
            f"its {ranked[0].type} is in a codec that FFmpeg cannot decode; convert the file"
        )
    for stream in known:
        stream.codec_context.thread_count = 1
