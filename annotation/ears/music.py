"""Made-up music for each instrument, played by FluidSynth from a General MIDI sound font."""

import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import soxr
from mido import Message, MidiFile, MidiTrack
from numpy.random import Generator
from numpy.typing import NDArray

from shrike_avqa.features.video.timeline import SAMPLE_RATE

PHRASE, PAUSE = 4, 1  # seconds
TICKS = 960  # a second, in a MIDI file that sets no tempo
BEND = 4096  # of the pitch wheel, a semitone
RENDERED_RATE = 2 * SAMPLE_RATE  # FluidSynth does not filter what it transposes
SCALES = ((0, 2, 4, 5, 7, 9, 11), (0, 2, 3, 5, 7, 8, 11), (0, 2, 4, 7, 9))

Manner = Literal["melody", "chords", "arpeggios", "tune over chords", "tremolo", "drone", "beats"]
Event = tuple[float, Message]


class Part(NamedTuple):
    """One way in which an instrument is played."""

    programs: tuple[int, ...]  # General MIDI's, from 0, plus 128 times the bank
    low: int  # MIDI notes
    high: int
    manners: tuple[Manner, ...] = ("melody",)
    vibrato: float = 0.0  # at most, in semitones
    slides: float = 0.0  # the share of notes that are slid into


_PLUCKED: tuple[Manner, ...] = ("melody", "chords", "chords", "arpeggios", "tune over chords")
_KEYED: tuple[Manner, ...] = ("melody", "chords", "tune over chords", "tune over chords")
# General MIDI has no erhu, guzheng, pipa or suona. Relatives stand in, played in their manner.
PARTS = {
    "accordion": [Part((21, 21, 23, 8 * 128 + 21), 45, 91, _KEYED)],
    "acoustic_guitar": [Part((24, 25), 40, 79, _PLUCKED, 0.05, 0.03)],
    "bagpipe": [Part((109,), 67, 83, ("drone",))],
    "banjo": [Part((105,), 50, 81, ("melody", "arpeggios", "arpeggios", "chords"), 0, 0.05)],
    "bassoon": [Part((70,), 34, 70, vibrato=0.12)],
    "cello": [Part((42, 42, 42, 43), 36, 74, vibrato=0.4, slides=0.1)],
    "clarinet": [Part((71,), 50, 89, vibrato=0.04, slides=0.02)],
    "congas": [Part((0,), 60, 64, ("beats",))],
    "drum": [Part((0, 8, 16, 32), 35, 53, ("beats",))],
    "electric_bass": [Part((33, 33, 34, 35, 36), 28, 57, slides=0.05)],
    "erhu": [Part((110, 40, 41, 42), 60, 84, vibrato=0.55, slides=0.4)],
    "flute": [Part((73, 73, 73, 72), 60, 95, vibrato=0.18)],
    "guzheng": [Part((107, 107, 46), 43, 86, ("melody", "arpeggios", "tremolo"), 0.5, 0.2)],
    "piano": [Part((0, 0, 1), 31, 96, (*_KEYED, "arpeggios"))],
    "pipa": [Part((106, 16 * 128 + 25), 48, 86, ("melody", "tremolo", "tremolo"), 0.2, 0.1)],
    "saxophone": [
        Part((65,), 49, 81, vibrato=0.3, slides=0.15),
        Part((66,), 44, 76, vibrato=0.3, slides=0.15),
        Part((64, 65), 56, 85, vibrato=0.3, slides=0.15),
    ],
    "suona": [Part((111, 111, 68), 64, 91, vibrato=0.6, slides=0.4)],
    "trumpet": [Part((56,), 54, 84, vibrato=0.15, slides=0.03)],
    "tuba": [Part((58,), 28, 62, vibrato=0.06), Part((58, 58, 60), 38, 65, vibrato=0.1)],
    "ukulele": [Part((8 * 128 + 24,), 60, 81, _PLUCKED)],
    "violin": [Part((40, 40, 110, 41), 55, 93, vibrato=0.35, slides=0.08)],
    "xylophone": [
        Part((13, 13, 9), 65, 100, ("melody", "tremolo", "arpeggios")),
        Part((12, 12, 11), 48, 93, ("melody", "tremolo", "arpeggios", "tune over chords")),
    ],
    "other": [
        Part((52, 53, 54, 85), 45, 77, vibrato=0.6, slides=0.6),
        Part((16, 19, 29, 30, 50, 80, 89), 40, 84, _KEYED),
        Part((122, 123, 125, 126, 126), 55, 70, ("chords",)),
    ],
}


def render(source: str, font: Path, phrases: int, random: Generator) -> NDArray[np.float32]:
    """Dry sound `[phrases, PHRASE * SAMPLE_RATE]`, each phrase in a key and tempo of its own."""
    events = [
        (number * (PHRASE + PAUSE) + time, message)
        for number in range(phrases)
        for time, message in _phrase(PARTS[source][number % len(PARTS[source])], random)
    ]
    events.sort(key=lambda event: event[0])
    delays = np.diff([round(time * TICKS) for time, _ in events], prepend=0).tolist()
    track = MidiTrack(m.copy(time=delay) for (_, m), delay in zip(events, delays, strict=True))
    with tempfile.TemporaryDirectory() as folder:
        score, raw = Path(folder, "score.mid"), Path(folder, "sound.raw")
        MidiFile(tracks=[track]).save(score)
        options = f"-niq -R 0 -C 0 -r {RENDERED_RATE} -T raw -O float"
        options += " -o synth.dynamic-sample-loading=1"
        command = ["fluidsynth", *options.split(), "-F", str(raw), str(font), str(score)]
        subprocess.run(command, check=True, capture_output=True)
        stereo = np.fromfile(raw, np.float32)
    sound = soxr.resample(stereo[::2] + stereo[1::2], RENDERED_RATE, SAMPLE_RATE)
    rows = np.resize(sound, (phrases, (PHRASE + PAUSE) * SAMPLE_RATE))
    return rows[:, : PHRASE * SAMPLE_RATE]


def _phrase(part: Part, random: Generator) -> Iterator[Event]:
    manner, program = random.choice(part.manners), int(random.choice(part.programs))
    channel = 9 if manner == "beats" else 0
    yield 0, Message("control_change", channel=channel, control=0, value=program // 128)
    yield 0, Message("program_change", channel=channel, program=program % 128)
    key, scale = random.integers(12), SCALES[random.integers(len(SCALES))]
    keys = [note for note in range(part.low, part.high + 1) if (note - key) % 12 in scale]
    beat = float(np.exp(random.uniform(np.log(0.11), np.log(0.8))))
    tune = list(_melody(keys, beat, random))
    match manner:
        case "beats":
            notes = list(_beats(part, min(beat, 0.25), random))
        case "chords" | "arpeggios":
            notes = list(_chords(keys, beat, manner == "arpeggios", random))
        case "tune over chords":
            lower, upper = keys[: 3 * len(keys) // 4], keys[len(keys) // 3 :]
            notes = [*_melody(upper, beat, random), *_chords(lower, 2 * beat, False, random)]
        case "tremolo":
            stroke = random.uniform(0.06, 0.1)
            notes = [(s + t, stroke, n) for s, span, n in tune for t in np.arange(0, span, stroke)]
        case "drone":
            notes = [*tune, (0, PHRASE, 46), (0, PHRASE, 58)]
        case _:
            notes = tune
    force = random.uniform(55, 115)
    for start, length, note in notes:
        velocity = int(np.clip(random.normal(force, 10), 30, 127))
        if start < PHRASE:
            on = Message("note_on", channel=channel, note=note, velocity=velocity)
            yield from ((start, on), (min(start + length, PHRASE), on.copy(velocity=0)))
    if manner == "melody":
        yield from _expression(part, [start for start, _, _ in tune], random)
    yield PHRASE + PAUSE / 2, Message("control_change", channel=channel, control=120)  # hush
    yield PHRASE + PAUSE / 2, Message("control_change", channel=channel, control=121)  # reset


Note = tuple[float, float, int]  # start, length and pitch


def _melody(keys: list[int], beat: float, random: Generator) -> Iterator[Note]:
    time, at = 0.0, int(len(keys) * random.beta(1.8, 2.2))
    held = random.choice([0.6, 0.9, 0.99, 0.99, 0.99])
    while time < PHRASE:
        length = beat * random.choice([1, 1, 1, 2, 2, 3, 4]) * random.uniform(0.93, 1.07)
        yield time, length * held, keys[at]
        at = min(abs(at + round(random.normal(0, 1.8))), len(keys) - 1)
        time += length


def _chords(keys: list[int], beat: float, broken: bool, random: Generator) -> Iterator[Note]:
    beat, roll = max(beat, 0.16), random.uniform(0, 0.02)
    strokes = int(random.choice([2, 3, 4, 6]))
    for bar in np.arange(0, PHRASE, strokes * beat):
        chord = keys[int(len(keys) * random.beta(1, 4)) :]
        chord = [chord[0], *chord[4::2]][: random.integers(3, 7)]
        for stroke in range(strokes):
            start = bar + stroke * beat
            if broken:
                yield start, (strokes - stroke) * beat, chord[stroke % len(chord)]
            elif not stroke or random.random() < 0.7:
                yield from ((start + n * roll, beat * 0.95, note) for n, note in enumerate(chord))


def _beats(part: Part, beat: float, random: Generator) -> Iterator[Note]:
    for drum in random.integers(part.low, part.high + 1, 5).tolist():
        pattern = random.random(8) < random.uniform(0.15, 0.6)
        for step in np.flatnonzero(np.resize(pattern, int(PHRASE / beat))):
            yield step * beat + random.uniform(0, 0.015), beat / 2, drum


def _expression(part: Part, starts: list[float], random: Generator) -> Iterator[Event]:
    """Vibrato that grows within a note, slides into notes, and swells."""
    times = np.arange(0, PHRASE, 0.016)
    note = np.searchsorted(starts, times, "right") - 1
    age = times - np.array(starts)[note]
    phase = 2 * np.pi * np.cumsum(random.uniform(4.5, 7, len(starts))[note]) * 0.016
    depth = part.vibrato * random.random() * np.minimum(1, age / 0.25)
    slid = (random.random(len(starts)) < part.slides) * random.uniform(-2, 1, len(starts))
    pitch = depth * np.sin(phase) + slid[note] * np.exp(-age / random.uniform(0.03, 0.12))
    pitch += random.normal(0, 0.08, len(starts))[note] * bool(part.vibrato)
    swell = np.interp(times, np.linspace(0, PHRASE, 12), random.uniform(85, 127, 12))
    for time, semitones, volume in zip(times, pitch.clip(-1.99, 1.99), swell, strict=True):
        yield time, Message("pitchwheel", pitch=int(semitones * BEND))
        yield time, Message("control_change", control=11, value=int(volume))
