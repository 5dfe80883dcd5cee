"""Each stage beside a stated baseline. Run `python -m benchmarks --help`."""
