"""Report the videos that a stage failed on, and fail the stage if they are too many."""

from collections.abc import Mapping

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.terminal import Sheet

LISTED = 40


def report_rejects(
    reasons: Mapping[str, str], total: int, allowed: float, note: str, monitor: Monitor
) -> None:
    """`note` says where the user finds them all, or what to do next."""
    if not reasons:
        return
    count, rows = f"{len(reasons):,} of {total:,}", list(reasons.items())[:LISTED]
    monitor.table(Sheet(f"Rejected: {count}", ("Name", "Reason"), rows, note, labels=2))
    if len(reasons) > allowed * total:
        raise InputError(
            f"{count} failed, more than clip.max_rejected ({allowed:g}) allows. Mend or remove "
            "them, or raise that setting. The work on the others is kept."
        )
