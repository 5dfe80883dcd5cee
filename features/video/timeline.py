"""Which seconds of a video become steps, and which steps become segments."""

from shrike_avqa.record import Record

SAMPLE_RATE = 16000
MAX_BYTES = 500 * 10**9  # of a source

# `.h264` and its like hold a bare stream; `.ogg` is left out because it is nearly always sound.
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".qt", ".3gp", ".3g2", ".f4v", ".mkv", ".webm", ".avi", ".divx"}
    | {".flv", ".wmv", ".asf", ".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts", ".m2t", ".ogv"}
    | {".gif", ".mxf", ".dv", ".nut", ".y4m", ".rm", ".rmvb", ".m2v", ".h264", ".h265", ".hevc"}
)


class ClipInfo(Record):
    """Where a clip's steps lie in its source."""

    source_seconds: int
    seconds: tuple[int, ...]  # the source second of each step
    segments: tuple[int, ...]  # the step of each segment
    has_sound: bool


def step_seconds(seconds: int, steps: int) -> list[int]:
    """The source second of each step, distinct and ascending.

    Every second is a step if there are at most `steps`. Otherwise the video is cut into `steps`
    equal parts and each gives its middle second, so that neither end is favoured.
    """
    count = min(seconds, steps)
    return [(2 * step + 1) * seconds // (2 * count) for step in range(count)]


def segment_steps(steps: int, segments: int) -> list[int]:
    """The step of each segment, distinct and ascending: at most `segments`, the first being 0."""
    return sorted({segment * steps // segments for segment in range(segments) if steps})


def clock(second: int) -> str:
    """`1:05`."""
    return f"{second // 60}:{second % 60:02}"
