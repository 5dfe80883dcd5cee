"""Seconds of sound that nobody could mistake for one another."""

import numpy as np

RATE = 16000
TIME = np.arange(RATE) / RATE
SILENCE = np.zeros(RATE, np.float32)


def _at_one_level(sound):
    return (0.05 * sound / sound.std()).astype(np.float32)


def _tune(pitches, partials):
    pitch = np.repeat(pitches, RATE // len(pitches)) * (1 + 0.003 * np.sin(2 * np.pi * 5 * TIME))
    phase = 2 * np.pi * pitch.cumsum() / RATE
    return _at_one_level(sum(size * np.sin(n * phase) for n, size in enumerate(partials, 1)))


def whistle():
    """High and nearly pure, like a flute."""
    return _tune([880, 988], [1, 0.25, 0.1, 0.03])


def bass():
    """Low and round, like a tuba."""
    return _tune([87, 98], [0.6, 1, 0.8, 0.5, 0.3, 0.15, 0.08])


def beats():
    """Four strokes of a snare drum."""
    noise = np.random.default_rng(0).normal(size=RATE)
    return _at_one_level((noise + np.sin(2 * np.pi * 190 * TIME)) * np.exp(-25 * (TIME % 0.25)))
