"""Generated videos say so in their ids, so that results on them can be labelled."""

PREFIX = "generated_"


def is_generated(video_id: str) -> bool:
    """Whether the demo's generator made this video."""
    return video_id.startswith(PREFIX)
