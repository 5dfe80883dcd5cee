"""Report the videos that a stage failed on, and fail the stage if they are too many."""

from collections.abc import Mapping

from features.errors import InputError
from pipeline.monitor import Monitor
from pipeline.terminal import Sheet, counted

LISTED = 40


def report_rejects(
    reasons: Mapping[str, str], total: int, allowed: float, record: str, monitor: Monitor
) -> None:
    """`record` says where the user finds them all."""
    if not reasons:
        return
    title = f"Rejected: {len(reasons):,} of {counted(total, 'video')}"
    rows = list(reasons.items())[:LISTED]
    monitor.table(Sheet(title, ("Video", "Reason"), rows, f"{record} lists them all.", labels=2))
    if len(reasons) > allowed * total:
        raise InputError(
            f"{len(reasons):,} of {counted(total, 'video')} failed, more than clip.max_rejected "
            f"({allowed:g}) allows. Mend or remove them, or raise that setting. The others are kept."
        )
