"""Scores as tables."""

from collections.abc import Mapping

from shrike_avqa.pipeline.scoring.accuracy import OVERALL, Tally
from shrike_avqa.pipeline.terminal import Sheet


def accuracy_sheet(
    title: str,
    groups: Mapping[str, Tally],
    beside: Mapping[str, Mapping[str, float]],
    note: str = "",
) -> Sheet:
    """A row for each group, and a further column for each set of figures in `beside`."""
    rows = [
        (
            name
            if name == OVERALL or "/" in name or not _has_parts(name, groups)
            else f"{name}, all",
            f"{tally.questions:,}",
            f"{tally.accuracy:.2f}",
            "{:.1f}–{:.1f}".format(*tally.interval),
            *(f"{column[name]:.2f}" if name in column else "" for column in beside.values()),
        )
        for name, tally in groups.items()
    ]
    return Sheet(title, ("Type", "Questions", "Accuracy", "95% interval", *beside), rows, note)


def _has_parts(name: str, groups: Mapping[str, Tally]) -> bool:
    return any(other.startswith(f"{name}/") for other in groups)
