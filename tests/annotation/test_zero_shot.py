"""The annotator as a whole: with eyes that are told what to see, and then with the real ones."""

import numpy as np
import pytest
import torch

from shrike_avqa.annotation.backends import registry
from shrike_avqa.annotation.backends.interface import Moment, Resources
from shrike_avqa.annotation.backends.zero_shot import ZeroShot
from shrike_avqa.annotation.ears.listener import load_listener
from shrike_avqa.annotation.eyes.detector import Boxes
from shrike_avqa.annotation.eyes.namer import Naming
from shrike_avqa.annotation.parser import parse_reply
from shrike_avqa.annotation.vocabulary import INSTRUMENTS, Vocabulary
from shrike_avqa.pipeline.synthesis.drawings import draw_instrument
from tests.annotation.sounds import SILENCE, bass, beats, whistle
from tests.workspaces import default_settings

KINDS = ("flute", "tuba", "drum", "oud")
EMPTY = len(KINDS)  # a person with no instrument


def scene(*figures, light=60):
    """Each figure is a bar: red says its instrument, green whether a person is there."""
    frame = np.full((90, 200, 3), (0, 0, light), np.uint8)
    for kind, centre, *alone in figures:
        colour = 40 * (1 + (KINDS.index(kind) if kind else EMPTY)), 0 if alone else 200, 0
        frame[20:80, int(200 * centre) - 12 : int(200 * centre) + 12] = colour
    return frame


class Eyes:
    def __init__(self):
        self.frames = 0

    def detect(self, frame):
        self.frames += 1
        row = frame[50].astype(int)
        lefts = np.flatnonzero(np.diff(row[:, 0]) > 0) + 1
        corners = torch.tensor([[x, 20, x + 24, 80] for x in lefts] + [[0, 0, 1, 1]]).float()
        person, things = torch.zeros(len(corners)), torch.zeros(len(corners), len(KINDS) + 1)
        for n, x in enumerate(lefts):
            person[n], things[n, row[x, 0] // 40 - 1] = row[x, 1] / 500, 0.4
        return Boxes(corners, person, things[:, :EMPTY])

    def name(self, crops):
        reds = torch.tensor([int(np.asarray(crop)[..., 0].max()) // 40 for crop in crops])
        logits = 14.0 * (reds[:, None] == torch.arange(1, EMPTY + 1)) - 7
        return Naming(logits, -torch.ones(len(crops)))


def annotate(frames, sounds, eyes=None, listener=True):
    eyes = eyes or Eyes()
    annotator = ZeroShot(KINDS, eyes.detect, eyes.name, load_listener() if listener else None)
    (replies,) = annotator.annotate([[*map(Moment, frames, sounds)]])
    for reply in replies:
        assert not parse_reply(reply.text, False, Vocabulary(KINDS), None)[1]
    return [set(reply.text.splitlines()) for reply in replies], [r.evidence for r in replies]


def test_who_plays_and_who_is_louder_changes_by_the_second_for_one_look():
    high, low, eyes = whistle(), bass(), Eyes()
    sounds = [high, high, high + low / 3, high + low / 3, high / 3 + low, low, low, SILENCE]
    graphs, _ = annotate([scene(("flute", 0.3), ("tuba", 0.45))] * 8, sounds, eyes)
    places = {"flute left scene", "tuba right scene", "flute left tuba"}
    both = places | {"person_1 play flute", "person_2 play tuba"}
    assert graphs[0] == places | {"person_1 play flute", "person_2 hold tuba"}
    assert graphs[3] == both | {"flute louder tuba"}
    assert graphs[4] == both | {"tuba louder flute"}
    assert graphs[6] == places | {"person_1 hold flute", "person_2 play tuba"}
    assert graphs[7] == places | {"person_1 hold flute", "person_2 hold tuba"}
    assert eyes.frames == 1


def test_two_of_a_kind_are_counted_and_neither_is_called_louder():
    (graph,), _ = annotate([scene(("tuba", 0.2), ("tuba", 0.8))], [bass()])
    assert graph == {
        "person_1 play tuba_1", "tuba_1 left scene", "person_2 play tuba_2", "tuba_2 right scene",
        "tuba_1 left tuba_2",
    }  # fmt: skip


def test_a_close_up_keeps_its_place_and_who_is_out_of_view_stays_while_playing():
    wide, near = scene(("flute", 0.2), ("tuba", 0.8)), scene(("tuba", 0.5), light=200)
    frames, eyes = [wide, wide, wide, near, near, near, near, wide], Eyes()
    graphs, _ = annotate(frames, [whistle() + bass()] * 5 + [bass()] * 3, eyes)
    assert {"tuba right scene", "flute left scene", "person_1 play flute"} <= graphs[3]
    assert graphs[6] == {"person play tuba", "tuba right scene"}
    assert eyes.frames == 2


def test_bystanders_and_instruments_that_nobody_holds_are_left_out():
    frame = scene(("flute", 0.15), (None, 0.5), ("drum", 0.85, "alone"))
    assert annotate([frame], [whistle()])[0] == [{"person play flute", "flute left scene"}]


def test_an_instrument_that_is_heard_counts_though_its_player_is_hidden():
    graphs, _ = annotate([scene(("drum", 0.5, "alone"))] * 2, [beats()] * 2)
    assert graphs[0] == {"person play drum", "drum middle scene"}


def test_what_is_heard_and_not_seen_is_said_and_is_in_no_triplet():
    graphs, evidence = annotate([scene(("flute", 0.5))] * 6, [whistle()] * 3 + [beats()] * 3)
    assert (evidence[0].unseen, evidence[5].unseen) == ((), ("drum",))
    assert graphs[5] == {"person hold flute", "flute middle scene"}


def test_an_instrument_that_the_listener_lacks_plays_by_loudness_and_says_so():
    graphs, evidence = annotate([scene(("oud", 0.2), ("tuba", 0.8))] * 2, [bass(), SILENCE])
    assert "person_1 play oud" in graphs[0]
    assert "person_1 hold oud" in graphs[1]
    assert not any("louder" in line for line in graphs[0])
    assert evidence[0].by_loudness == ("oud",)


def test_without_sound_it_says_only_where_and_a_blank_frame_is_not_looked_at():
    eyes, frames = Eyes(), [scene(("tuba", 0.8)), scene(light=0)]
    assert annotate(frames, [bass()] * 2, eyes, listener=False)[0] == [
        {"tuba right scene"},
        {"none"},
    ]
    assert eyes.frames == 1


@pytest.mark.system
@pytest.mark.parametrize("model", [None, "ViT-B-32-quickgelu"])
def test_the_real_models_place_two_drawings(model):
    duet = np.full((240, 440, 3), 235, np.uint8)
    for left, name in ((5, "piano"), (235, "drum")):
        picture = np.asarray(draw_instrument(name))
        np.copyto(duet[20:220, left : left + 200], picture[..., :3], where=picture[..., 3:] > 0)
    settings = default_settings(
        annotate__backend="zero_shot",
        annotate__model=model,
        annotate__instruments=INSTRUMENTS if model else ["drum", "piano", "violin"],
    )
    annotator = registry.load_annotator(settings.annotate, Resources("cpu", 8, 1))

    ((first, second),) = annotator.annotate([[Moment(duet, beats()), Moment(duet * 0, SILENCE)]])

    assert {"piano left scene", "drum right scene", "person_2 play drum"} <= {
        *first.text.split("\n")
    }
    assert second.text == "none"
