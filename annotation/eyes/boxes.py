"""Which of a frame's boxes may be players, and where to look at each."""

from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import box_area

from shrike_avqa.annotation.eyes.detector import Boxes

# The detector's scores. A doubtful person must be large, and stand apart from the others.
DOUBTFUL_PERSON, SURE_PERSON = 0.04, 0.22
FAINT, INSTRUMENT, LONE_INSTRUMENT = 0.02, 0.1, 0.18
REACH = 0.35  # of a person's size, within which an instrument is theirs
PIECE, WIDEST = 0.08, 0.5  # of the frame's width: a part of an instrument, and a box around several
SMALLEST = 0.45  # a doubtful person's size, as a share of the largest's
MOST = 9  # candidates in a frame


class Candidate(NamedTuple):
    """A person, or an instrument with no person at it. Boxes are left, top, right and bottom."""

    body: Tensor
    region: Tensor  # the body with its likeliest instrument
    person: float  # the detector's score; 0 for a lone instrument
    instruments: Tensor  # the detector's best score for each, near the body


def find_candidates(boxes: Boxes, frame: Tensor) -> list[Candidate]:
    """The surest first. Where there is none, the whole `frame` is one, as in a close-up."""
    people = _people(boxes)
    sure = boxes.person[people] > SURE_PERSON
    reach = grown(boxes.corners[people], REACH * sure[:, None])
    # With people about, an instrument without one is most likely furniture, and must be plain.
    things = _things(boxes, LONE_INSTRUMENT if sure.any() else FAINT, reach, frame)
    bodies = torch.stack([*boxes.corners[people], *things][:MOST] or [frame])

    # An instrument's box counts for the body that it fits best, and by how well it does.
    held = grown(bodies, 0.1)
    ratio = box_area(held)[:, None].clamp(min=1) / box_area(boxes.corners).clamp(min=1)
    fit = _shared(held, boxes.corners) * ratio.minimum(1 / ratio) ** 0.25
    near = (fit * (fit == fit.amax(dim=0)))[..., None] * boxes.instruments
    candidates = []
    for row, (body, scores) in enumerate(zip(bodies, near, strict=True)):
        score, at = scores.amax(dim=1).max(dim=0)
        region = _joined(body, boxes.corners[at]) if score > INSTRUMENT else body
        person = float(boxes.person[people[row]]) if row < len(people) else 0.0
        candidates.append(Candidate(body, region, person, scores.amax(dim=0)))
    return candidates


def grown(boxes: Tensor, margin: float | Tensor) -> Tensor:
    """With this share of their width and height added on every side."""
    size = boxes[..., 2:] - boxes[..., :2]
    return boxes + margin * torch.cat([-size, size], dim=-1)


def _people(boxes: Boxes) -> list[int]:
    """One box for each. The detector also boxes a person's head and hands, less surely."""
    corners, sizes = boxes.corners, box_area(boxes.corners).sqrt()
    columns = corners * torch.tensor([1, 0, 1, 0]) + torch.tensor([0, 0, 0, 1])
    ranked = _above(boxes.person, DOUBTFUL_PERSON)
    kept: list[int] = []
    for at in sorted(ranked, key=lambda at: -float(boxes.person[at] * sizes[at] ** 0.5)):
        is_sure = boxes.person[at] > SURE_PERSON
        spans, limit = (corners, 0.65) if is_sure else (columns, 0.45)
        is_large = is_sure or not kept or sizes[at] > SMALLEST * sizes[kept].max()
        if is_large and not (_shared(spans[[at]], spans[kept]) > limit).any():
            kept.append(at)
    return kept[:MOST]


def _things(boxes: Boxes, least: float, taken: Tensor, frame: Tensor) -> list[Tensor]:
    """Instruments outside the `taken` boxes. Small boxes side by side are the parts of one."""
    things: list[Tensor] = []
    for box in boxes.corners[_above(boxes.instruments.amax(dim=1), least)]:
        if (_shared(box[None], taken) > 0.25).any() or box[2] - box[0] > WIDEST * frame[2]:
            continue
        near = grown(box, float(box[2] - box[0] < PIECE * frame[2]))
        joins = [n for n, thing in enumerate(things) if _shared(near[None], thing[None]) > 0.1]
        if len(joins) == 1:
            things[joins[0]] = _joined(things[joins[0]], box)
        elif not joins:
            things.append(box)
    return things


def _joined(one: Tensor, other: Tensor) -> Tensor:
    return torch.cat([one[:2].minimum(other[:2]), one[2:].maximum(other[2:])])


def _above(scores: Tensor, least: float) -> list[int]:
    """The best first."""
    return scores.argsort(descending=True, stable=True)[: int((scores > least).sum())].tolist()


def _shared(some: Tensor, others: Tensor) -> Tensor:
    """For each pair of boxes, the share of the smaller that lies in the larger."""
    low = torch.maximum(some[:, None, :2], others[:, :2])
    common = (torch.minimum(some[:, None, 2:], others[:, 2:]) - low).clamp(min=0).prod(dim=2)
    return common / torch.minimum(box_area(some)[:, None], box_area(others)).clamp(min=1)
