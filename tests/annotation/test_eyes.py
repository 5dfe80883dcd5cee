import numpy as np
import pytest
import torch
from PIL import Image

from shrike_avqa.annotation.backends.registry import DETECTOR
from shrike_avqa.annotation.backends.weights import model_folder
from shrike_avqa.annotation.eyes import detector
from shrike_avqa.annotation.eyes.boxes import find_candidates
from shrike_avqa.annotation.eyes.shots import MOST_SHOTS, find_shots
from shrike_avqa.pipeline.synthesis.drawings import draw_instrument


def view(seed):
    patches = np.random.default_rng(seed).integers(30, 255, (9, 16, 3), np.uint8)
    return patches.repeat(8, 0).repeat(8, 1)


def test_a_view_that_returns_is_one_shot_and_a_player_who_moves_is_no_cut():
    moved = view(0).copy()
    moved[:, 40:88] = view(5)[:, 40:88]
    frames = [view(0), moved, view(1), view(1) * 0, view(0), view(1)]
    assert [shot.steps for shot in find_shots(frames)] == [[0, 1, 4], [2, 5]]


def test_cuts_are_found_between_black_bars():
    frames = [np.pad(view(n)[:, :40], ((0, 0), (44, 44), (0, 0))) for n in (0, 0, 1)]
    assert [shot.steps for shot in find_shots(frames)] == [[0, 1], [2]]


def test_a_video_of_cuts_costs_a_bounded_number_of_looks():
    shots = find_shots([view(n) for n in range(60)])
    assert len(shots) == MOST_SHOTS
    assert sorted(step for shot in shots for step in shot.steps) == [*range(60)]


def test_parts_of_a_person_and_pieces_of_a_kit_are_not_more_players():
    found = {  # a box, and its scores as a person and as an instrument
        (100, 50, 200, 250): (0.4, 0),
        (130, 20, 170, 70): (0.12, 0),  # the head
        (90, 180, 160, 280): (0, 0.5),
        (190, 180, 240, 260): (0, 0.3),  # another drum
        (500, 20, 510, 40): (0.1, 0),  # far away
        (300, 60, 380, 250): (0.08, 0),  # hard to see, but large and apart
        (560, 100, 620, 250): (0, 0.3),
    }
    scores = torch.tensor([*found.values()])
    boxes = detector.Boxes(torch.tensor([*found]).float(), scores[:, 0], scores[:, 1:])
    first, second, alone = find_candidates(boxes, torch.tensor([0.0, 0, 640, 360]))
    assert first.region.tolist() == [90, 50, 200, 280]
    assert (second.body[0], second.instruments) == (300, 0)
    assert (alone.body[0], alone.person) == (560, 0)


@pytest.mark.system
def test_the_detector_gives_what_transformers_own_processor_does(monkeypatch):
    from transformers import OwlViTForObjectDetection, OwlViTProcessor

    picture = Image.new("RGB", (768, 768), "white")
    picture.paste(drum := draw_instrument("drum").resize((400, 400)), (50, 300), drum)
    folder = model_folder(DETECTOR.model, DETECTOR.revision)
    monkeypatch.setattr(detector, "PATCHES", 24 * 24)
    ours = detector.Detector(folder, ["drum"], torch.device("cpu"), torch.float32)(
        np.array(picture)
    )

    inputs = OwlViTProcessor.from_pretrained(folder)(
        text=[["a photo of a drum"]], images=picture, return_tensors="pt"
    )
    with torch.no_grad():
        theirs = OwlViTForObjectDetection.from_pretrained(folder)(**inputs)
    torch.testing.assert_close(ours.instruments, theirs.logits[0].sigmoid(), atol=1e-3, rtol=0)
    best = ours.instruments.argmax()
    centre = ours.corners[best].view(2, 2).mean(dim=0)
    torch.testing.assert_close(centre, 768 * theirs.pred_boxes[0, best, :2], atol=1, rtol=0)
