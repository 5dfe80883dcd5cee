"""Which cases there are, and in which module each one lives."""

import os
import pkgutil

from benchmarks.measure import Row

CASES = {
    "kan_experts": "training",
    "answer_step": "training",
    "answer_inference": "training",
    "graph_step": "training",
    "clip": "clip",
    "clip_vs_decord": "clip",
    "extract": "extract",
    "extract_vs_batched": "extract",
    "annotate": "annotate",
    "zero_shot": "zero_shot",
}
# These take minutes each, and run only when they are named.
LONG_CASES = {"overhead": "overhead", "growth": "growth", "full_size": "full_size"}


def run_case(name: str) -> list[Row]:
    """A case is the function of its name in its module."""
    os.dup2(2, 1)  # Standard output is for the results alone.
    rows: list[Row] = pkgutil.resolve_name(f"benchmarks.{(CASES | LONG_CASES)[name]}:{name}")()
    return rows
