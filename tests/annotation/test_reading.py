"""Answers read off graphs. The oracle is the quiz, which knows the performance and no graph."""

from collections import Counter

import numpy as np
import pytest

from shrike_avqa.annotation.lineup import places_of
from shrike_avqa.annotation.reading.answers import read_answer
from shrike_avqa.annotation.reading.band import read_band
from shrike_avqa.annotation.reading.wording import Unclear, understand
from shrike_avqa.annotation.schema import Annotation, RawReply, read_segment
from shrike_avqa.annotation.vocabulary import INSTRUMENTS
from shrike_avqa.pipeline.data.questions import _filled
from shrike_avqa.pipeline.synthesis.performance import Performance, Player, compose, true_graphs
from shrike_avqa.pipeline.synthesis.quiz import quiz
from tests.workspaces import default_settings

KINDS = ["violin", "cello", "acoustic_guitar", "drum", "congas"]


def say(question, annotation, instruments=INSTRUMENTS):
    if isinstance(query := understand(question, instruments), Unclear):
        return None
    reading = read_answer(query, read_band(annotation))
    return None if reading.reason else reading.answer


def test_on_true_graphs_every_answer_is_exact():
    random, templates = np.random.default_rng(0), Counter()
    for _ in range(150):
        count, seconds = int(random.integers(1, 5)), int(random.integers(6, 40))
        kinds = random.choice(KINDS[:-1], count).tolist()
        cast = [*zip(kinds, places_of(random.random(count)), strict=True)]
        planned = compose(seconds, cast + [("congas", None)] * (random.random() < 0.3), random)
        near, shown = frozenset(range(1, seconds // 3)), random.integers(2 * count)
        players = [
            player._replace(hidden=near) if n != shown < count else player
            for n, player in enumerate(planned.players)
        ]
        performance = Performance(seconds, tuple(players))
        graphs = true_graphs("a", performance)
        for asked in quiz(performance, KINDS):
            question = _filled(asked.template, [*asked.values])
            assert say(question, graphs) == asked.answer, (question, performance)
            templates[asked.template] += 1
    assert len(templates) == 28


UNCLEAR = """
Is there a flute but no tuba?
Is the flute playing without the tuba?
Are there two pianos?
Are both saxophones playing?
Is the sax the only instrument?
Is the sax off screen?
Is the sax between the piano and the guitar?
Does the sax play as long as the guitar?
How long does the sax play?
How loud is the sax?
What song is playing?
What kind of music is this?
Do you like the piano?
How many instruments are to the left of the guitar?
How many instruments are next to the sax?
How many times does the sax play?
What is the first instrument from the left?
On the left of the piano, is there a sax?
Which instrument on the left is not playing?
Which instrument is bigger?
Does the sax play higher than the guitar?
Is the sax playing at the end?
Is the sax playing at the start?
Do the sax and the guitar start at the same time?
When is the sax silent?
When is the sax loudest?
Does the piano stop?
Is the piano louder than the sax or the guitar?
"""
TRIO = true_graphs(
    "trio",
    Performance(
        20,
        (
            Player("saxophone", "left", dict.fromkeys(range(6, 15), -12)),
            Player("piano", "middle", {}),
            Player("acoustic_guitar", "right", dict.fromkeys(range(20), -20)),
        ),
    ),
)


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("can you hear a cello?", "no"),
        ("can you hear a piano", "no"),
        ("do you see a piano", "yes"),
        ("who starts first?", "acoustic_guitar"),
        ("Who stops first?", "saxophone"),
        ("is the sax louder than the guitar", "yes"),
        ("Is the sax quieter than the guitar?", "no"),
        ("Is the sax less loud than the guitar?", "no"),
        ("Compared to the guitar, is the sax louder?", "yes"),
        ("Is the guitar drowned out by the sax?", "yes"),
        ("Isn't the sax louder than the guitar?", "yes"),
        ("Is the sax not louder than the guitar?", "no"),
        ("which is louder, the guitar or the saxaphone?", "saxophone"),
        ("Is there no violin?", "yes"),
        ("Is there a violin or a piano?", "yes"),
        ("Is the piano silent?", "yes"),
        ("Which instrument doesn't play?", "piano"),
        ("How many instruments aren't played?", "one"),
        ("Does the guitar ever stop?", "no"),
        ("Does the sax come in before the guitar?", "no"),
        ("When does the sax come in?", "0:06"),
        ("where's the pianist", "middle"),
        ("Is the sax on the left or the right?", "left"),
        ("Is the piano to the left of the guitar?", "yes"),
        ("Is the piano on the left?", "no"),
        ("What is next to the sax?", "piano"),
        ("What instruments are playing?", "saxophone and acoustic_guitar"),
        ("Do the sax and the guitar play together?", "yes"),
        ("What is the capital of France?", None),
        ("What colour is the piano?", None),
        ("Is there a harp?", None),
        ("Is there a viola?", None),
        ("Is the sax higher than the guitar in pitch?", None),
        ("Is the violin louder than the sax?", None),
        ("Is the sax playing at 0:15?", None),
        ("Is the sax more rhythmic than the guitar?", None),
        ("Is there a voiceover?", None),
        ("Where is the performance?", None),
        ("How many people are there?", None),
        ("Is it?", None),
        ("Is the piano always silent?", "yes"),
        ("Which is the second loudest?", "acoustic_guitar"),
        ("Is the left instrument a flute or a cello?", "saxophone"),
        ("Is there neither a flute nor a tuba?", "yes"),
        *((question, None) for question in UNCLEAR.strip().splitlines()),
    ],
)
def test_questions_as_people_type_them(question, answer):
    assert say(question, TRIO) == answer


def spoken_by_a_model(*replies, **changes):
    settings = default_settings(**changes).annotate
    segments = [read_segment(6 * n, RawReply(reply=r), settings) for n, r in enumerate(replies)]
    return Annotation(video_id="a", annotator=None, segments=segments)


def test_sparse_graphs_with_a_slip_a_failure_and_other_numbers():
    usual = (
        "person play violin_2\nperson_2 hold violin_1\nviolin_2 left scene\nviolin_1 right scene"
    )
    swapped = "person play violin_1\nviolin_1 left scene\nviolin_2 right scene"
    graphs = spoken_by_a_model(usual, usual, swapped, "person play tuba", None, usual, swapped)
    assert say("How many violins are there?", graphs) == "two"
    assert say("How many violins sound?", graphs) == "one"
    assert say("Is there a tuba?", graphs) == "no"
    assert say("Where is the violin?", graphs) is None
    assert (
        say("Is there a guitar?", graphs, ("violin", "acoustic_guitar", "electric_guitar")) is None
    )
    assert say("Where is the first sounding instrument?", graphs) == "left"


def test_graphs_without_sound_or_without_anything_cannot_tell():
    deaf = spoken_by_a_model("oud left scene", annotate__instruments=["oud"])
    assert say("Where is the oud?", deaf, ("oud",)) == "left"
    assert say("Can you hear an oud?", deaf, ("oud",)) is None
    assert say("Is there a violin?", deaf, ("oud",)) is None
    assert say("Is there a violin?", spoken_by_a_model(None)) is None


def test_a_sound_that_is_not_named_leaves_open_what_is_heard():
    graphs = true_graphs("a", Performance(3, (Player("other", None, dict.fromkeys(range(3), -9)),)))
    assert say("Can you hear a violin?", graphs) is None
    assert say("What can you hear?", graphs) is None
    assert say("Can you see a violin?", graphs) == "no"
