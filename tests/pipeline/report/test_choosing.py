from collections import Counter

import numpy as np
import pytest

from shrike_avqa.pipeline.data.questions import Question
from shrike_avqa.pipeline.report.grading import Graded, confusions, draw_examples
from shrike_avqa.pipeline.report.windows import HEIGHT, WIDTH, draw_lane


def marked(split, type, truth, given, times):
    questions = (Question(str(n), f"Question {n}?", truth, type, "", "", "") for n in range(times))
    return [Graded(split, question, given, truth == given) for question in questions]


def points(line):
    return np.array([point.split(",") for point in line.split()], float)


def test_confusions_are_counted_by_type_and_however_an_answer_is_spelt():
    split = [
        *marked("test", "A", "two", "two", 9),
        *marked("test", "A", "two", "one", 2),
        *marked("test", "B", "two", "one", 1),
        *marked("test", "B", "acoustic_guitar", "banjo", 2),
        *marked("test", "B", "acoustic guitar", "banjo", 1),
    ]
    assert [confusion[:4] for confusion in confusions(split, 2)] == [
        ("B", "acoustic guitar", "banjo", 3),
        ("A", "two", "one", 2),
    ]


def test_examples_are_shared_among_test_sets_types_and_outcomes():
    def split(name):
        groups = [("A", "yes", 500), ("A", "no", 3), ("B", "yes", 40), ("B", "no", 2)]
        return [row for type, given, n in groups for row in marked(name, type, "yes", given, n)]

    drawn = draw_examples({name: split(name) for name in ("test", "other", "val")}, 16)
    kinds = Counter((row.split, row.question.type, row.right) for row in drawn)
    assert len(set(drawn)) == 16 and set(kinds.values()) == {2}
    assert {row.split for row in drawn} == {"test", "other"}


@pytest.mark.parametrize("steps", [1, 2, 7, 60, 200])
def test_a_lane_passes_through_each_steps_weight_and_never_above_them(steps):
    windows = np.random.default_rng(steps).random((3, steps))
    x, y = points(draw_lane(windows.tolist(), None).total).T
    heights, total = HEIGHT - y, windows.sum(0)
    at_steps = np.interp(WIDTH * (np.arange(steps) + 0.5) / steps, x, heights)
    assert (x[0], x[-1]) == (0, WIDTH)
    np.testing.assert_allclose(at_steps / heights.max(), total / total.max(), atol=0.01)


def test_a_second_model_is_on_the_same_scale_whatever_its_steps():
    lane = draw_lane([[0.25] * 4], [[0.5] * 9, [0.5] * 9])
    ours, rival = (HEIGHT - points(line)[:, 1] for line in (lane.total, lane.rival))
    assert rival.max() < HEIGHT and rival.mean() == pytest.approx(4 * ours.mean(), rel=0.01)
