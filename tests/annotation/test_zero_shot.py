import numpy as np
import pytest
import torch

from shrike_avqa.annotation.backends.interface import Moment, Resources
from shrike_avqa.annotation.backends.zero_shot import ZeroShot, find_instruments
from shrike_avqa.annotation.parser import parse_reply
from shrike_avqa.annotation.vocabulary import INSTRUMENTS, Vocabulary
from shrike_avqa.pipeline.synthesis.drawings import draw_instrument

NONE = [0.02, 0.02, 0.02]


@pytest.mark.parametrize(
    ("whole", "left", "middle", "right", "expected"),
    [
        ([0.8, 0.1, 0], [0.7, 0.1, 0], [0.8, 0.1, 0], [0.6, 0.2, 0], {"middle": 0}),
        ([0.8, 0.1, 0], [0.9, 0, 0], NONE, NONE, {"left": 0}),
        ([0.5, 0.3, 0], [0, 0.9, 0], NONE, [0.8, 0.1, 0], {"left": 1, "right": 0}),
        (
            [0.3, 0.3, 0.3],
            [0.9, 0, 0],
            [0, 0, 0.9],
            [0, 0.9, 0],
            {"left": 0, "middle": 2, "right": 1},
        ),
        ([0.5, 0.4, 0], [0.6, 0.3, 0], [0.5, 0.4, 0], [0.4, 0.5, 0], {"middle": 0}),  # look-alikes
        (NONE, NONE, NONE, NONE, {}),
    ],
)
def test_the_verdict(whole, left, middle, right, expected):
    parts = {"left": left, "right": right, "middle": middle}
    assert (
        find_instruments(torch.tensor(whole), {k: torch.tensor(v) for k, v in parts.items()})
        == expected
    )


@pytest.mark.system
def test_real_clip_places_two_drawings_and_follows_a_cut():
    duet = np.full((240, 440, 3), 235, np.uint8)
    for left, name in ((5, "piano"), (235, "drum")):
        picture = np.asarray(draw_instrument(name))
        np.copyto(duet[20:220, left : left + 200], picture[..., :3], where=picture[..., 3:] > 0)
    tone, silence = np.sin(np.arange(16000, dtype=np.float32)) / 10, np.zeros(16000, np.float32)
    vocabulary = Vocabulary(INSTRUMENTS)
    annotator = ZeroShot("ViT-B-32-quickgelu", vocabulary, True, Resources("cpu", 8, 1))

    (replies,) = annotator.annotate(
        [[Moment(duet, tone), Moment(duet, silence), Moment(duet * 0, tone)]]
    )

    graphs = [set(map(" ".join, parse_reply(r.text, False, vocabulary, 12)[0])) for r in replies]
    places = {"piano left scene", "drum right scene", "piano left drum"}
    assert graphs[0] == places | {"person_1 play piano", "person_2 play drum"}
    assert graphs[1] == places | {"person_1 hold piano", "person_2 hold drum"}
    assert replies[2].text == "none"
