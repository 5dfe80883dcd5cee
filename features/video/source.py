"""Open a video as the picture and the sound that a player would show and play."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Stream

from shrike_avqa.errors import UnreadableVideo
from shrike_avqa.features.video.container import check_picture_size, open_container
from shrike_avqa.features.video.programme import Layout, Part, read_layout
from shrike_avqa.features.video.tracks import choose_picture, rank_tracks, standing


@dataclass(frozen=True)
class Source:
    """An open file, or the first of its `parts`, and its streams."""

    path: Path
    container: InputContainer
    video: av.VideoStream
    tracks: Sequence[av.AudioStream]  # those that go with the picture, best first
    rank: int  # of the track that is read
    parts: Sequence[Part] = ()  # of a transport stream whose stream numbers change

    @property
    def audio(self) -> av.AudioStream | None:
        return self.tracks[min(self.rank, len(self.tracks) - 1)] if self.tracks else None

    @property
    def streams(self) -> list[Stream]:
        return [self.video, self.audio] if self.audio else [self.video]

    @property
    def track_count(self) -> int:
        return max((len(part.tracks) for part in self.parts), default=len(self.tracks))

    @property
    def may_lack_times(self) -> bool:
        """Whether the sound may be AAC that begins too late for FFmpeg to learn its sample rate.

        FFmpeg then gives a whole batch of packets one time. Ask before decoding.
        """
        if self.format != "mpegts" or not self.audio or not self.audio.codec_context:
            return bool(self.parts)
        unknown = self.audio.codec.name.startswith("aac") and not self.audio.sample_rate
        return unknown or bool(self.parts)

    @property
    def is_irregular(self) -> bool:
        """Whether it takes more than reading one picture and the default or first track."""
        usual = max(self.container.streams.audio, key=standing, default=None)
        return bool(self.parts) or self.audio is not usual or self.may_lack_times

    @property
    def declared_seconds(self) -> float:
        """The duration in the header, which may be wrong; 0 if there is none."""
        return (self.container.duration or 0) / av.time_base

    @property
    def format(self) -> str:
        """FFmpeg's name for the container, by content: `mov` for MP4, `matroska` for WebM."""
        return self.container.format.name.partition(",")[0]


@contextmanager
def open_source(path: Path, rank: int = 0) -> Iterator[Source]:
    """Open `path` at its start. FFmpeg's errors, in the block too, become `UnreadableVideo`."""
    with open_container(path) as container:
        layout = read_layout(path) if container.format.name == "mpegts" else Layout()
        if not layout.parts:
            video = choose_picture(container.streams.video)
            if video is None:
                only_sound = ", only sound" if container.streams.audio else ""
                raise UnreadableVideo(f"the file has no picture{only_sound}")
            check_picture_size(video.width, video.height)
            own = (s for s in container.streams.audio if not layout.is_foreign(s.id, video.id))
            yield Source(path, container, video, rank_tracks(own), rank)
            return
    with open_part(path, layout.parts[0], rank) as first:
        yield Source(path, first.container, first.video, first.tracks, rank, layout.parts)


@contextmanager
def open_part(path: Path, part: Part, rank: int) -> Iterator[Source]:
    """Open a part of a transport stream as a video of its own."""
    with open_container(path, (part.start, part.end)) as container:
        video = choose_picture(s for s in container.streams.video if s.id == part.picture)
        if video is None:
            raise UnreadableVideo("its streams change in a way that cannot be followed; convert it")
        check_picture_size(video.width, video.height)
        tracks = rank_tracks(s for s in container.streams.audio if s.id in part.tracks)
        yield Source(path, container, video, tracks, rank)
