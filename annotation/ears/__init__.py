"""Which instruments sound in a second, and how loudly."""

from pathlib import Path

WEIGHTS = Path(__file__).with_name("listener.safetensors")
