import shutil
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
import torch

from shrike_avqa.annotation.ears import WEIGHTS, training
from shrike_avqa.annotation.ears.hearing import SWITCH, Hearing, _steadied
from shrike_avqa.annotation.ears.listener import SOURCES, cell_power, load_listener, spectra
from shrike_avqa.annotation.ears.music import PARTS
from tests.annotation.sounds import TIME, bass, whistle

FONT = Path("/usr/share/sounds/sf2/FluidR3_GM.sf2")


def test_the_listener_is_small_and_has_music_for_every_instrument():
    assert WEIGHTS.stat().st_size < 5 * 10**6
    assert set(PARTS) == set(SOURCES)


def test_spectra_keep_the_power_of_a_tone_at_any_pitch():
    tones = np.sin(2 * np.pi * np.array([[110], [500], [1234], [6000]]) * TIME)
    power = spectra(torch.from_numpy(tones).float())
    assert power.sum(dim=(1, 2)).tolist() == pytest.approx([float(power[1].sum())] * 4, rel=0.01)
    assert power[1].sum(dim=1).argmax() == round(24 * np.log2(500 / 62.5))


@pytest.mark.parametrize("gain", [0.1, 1, 5])
def test_levels_are_those_that_were_mixed_at_any_volume(gain):
    mixed = (gain * (whistle() + bass() / 2))[None]
    (heard,) = Hearing(load_listener(), mixed).among([{"flute": True, "tuba": True}])
    true = 20 * np.log10(0.05 * gain)
    assert heard.levels == pytest.approx({"flute": true, "tuba": true - 6}, abs=1.5)


def test_steadying_finds_the_best_of_all_paths():
    odds = 2 * torch.randn(7, 50, generator=torch.Generator().manual_seed(0))

    def worth(path, column):
        return column @ torch.tensor(path).float() - SWITCH * sum(a != b for a, b in pairwise(path))

    for found, column in zip(_steadied(odds).T.tolist(), odds.T, strict=True):
        assert tuple(found) == max(product([0, 1], repeat=7), key=lambda p: worth(p, column))


def test_training_mixtures_are_the_sum_of_their_sources_and_teach():
    torch.manual_seed(0)
    takes = torch.zeros(len(SOURCES), 2, 168, 128)
    for source in range(len(SOURCES)):
        takes[source, :, 20 + 5 * source] = 168
    power, each = training.mix(takes, 64)
    assert (cell_power(power) >= each.sum(dim=1) * 0.999).all()

    def likelihood(listener):
        return (listener(power).cells.log_softmax(dim=1) * each).sum() / each.sum()

    assert likelihood(training.train(takes, 25)) > np.log(1 / len(SOURCES))


@pytest.mark.system
@pytest.mark.skipif(not (shutil.which("fluidsynth") and FONT.exists()), reason="needs FluidSynth")
def test_the_shipped_listener_names_freshly_rendered_music():
    takes = training.record([FONT], 3).float()
    seconds = takes.unflatten(3, (4, 32)).movedim(3, 2).flatten(1, 2)
    named = [int(load_listener()(own).present.mean(dim=0).argmax()) for own in seconds]
    assert sum(found == source for source, found in enumerate(named)) >= 18
