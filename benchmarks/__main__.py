"""Run benchmark cases, each in a process of its own so that its memory is its own."""

import argparse
import dataclasses
import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

from benchmarks.cases import CASES, LONG_CASES, run_case
from shrike_avqa.startup import keep_freed_memory


def main() -> None:
    """Print a row for each comparison."""
    keep_freed_memory()  # as every stage does
    parser = argparse.ArgumentParser("python -m benchmarks", description="Ours beside a baseline.")
    parser.add_argument("--json", action="store_true", help="print the rows as a JSON list")
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"by default {', '.join(CASES)}; also, only by name, {', '.join(LONG_CASES)}",
    )
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - {*CASES, *LONG_CASES}:
        parser.error(f"no case is called {', '.join(unknown)}; see --help")

    out = sys.stderr if arguments.json else sys.stdout
    line = "{:26}{:>7}{:>11}{:>13}{:>9}{:>13}  {}"
    print(
        line.format("name", "ratio", "ours, s", "baseline, s", "ours, MB", "baseline, MB", ""),
        file=out,
    )
    rows = []
    for name in arguments.names or CASES:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            found = process.submit(run_case, name).result()
        for row in found:
            times = f"{row.ratio:.2f}", f"{row.ours_s:.3f}", f"{row.baseline_s:.3f}"
            memory = round(row.ours_peak_mb), round(row.baseline_peak_mb)
            print(line.format(row.name, *times, *memory, row.note), file=out, flush=True)
        rows += found
    if arguments.json:
        print(json.dumps([*map(dataclasses.asdict, rows)], indent=2))


if __name__ == "__main__":
    main()
