import json
import random

import pytest
from scipy import stats

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.questions import Question, write_questions
from shrike_avqa.pipeline.scoring.accuracy import (
    Tally,
    compare,
    marks,
    question_only,
    summary,
    tallies,
)
from shrike_avqa.pipeline.scoring.paper import differences_from_paper
from shrike_avqa.pipeline.scoring.predictions import read_predictions
from tests.workspaces import default_settings, run

# MUSIC-AVQA's test split: the size of each type, and how many of them TSPM answers rightly.
TSPM = {
    "Audio/Counting": (855, 1017), "Audio/Comparative": (384, 594),
    "Visual/Counting": (985, 1197), "Visual/Location": (1040, 1225),
    "Audio-Visual/Existential": (812, 988), "Audio-Visual/Counting": (964, 1265),
    "Audio-Visual/Location": (661, 920), "Audio-Visual/Comparative": (724, 1101),
    "Audio-Visual/Temporal": (585, 822),
}  # fmt: skip


def asked(text="Is it?", answer="yes", kind="", template=""):
    return Question("1", text, answer, kind, "", template or text, "")


def test_the_averages_are_those_of_tspms_published_row():
    rows = [
        (asked(kind=kind), n < right) for kind, (right, size) in TSPM.items() for n in range(size)
    ]
    random.Random(0).shuffle(rows)
    score = summary(tallies(*zip(*rows, strict=True)))
    assert (score["accuracy"], score["questions"]) == (76.79, 9129)
    assert score["by_modality"] == {"Audio": 76.91, "Visual": 83.61, "Audio-Visual": 73.51}
    assert list(score["by_type"].values()) == [
        84.07,
        64.65,
        82.29,
        84.90,
        82.19,
        76.21,
        71.85,
        65.76,
        71.17,
    ]


@pytest.mark.parametrize("tally", [(0, 5), (7, 7), (13, 40), (7010, 9129)])
def test_intervals_equal_scipys(tally):
    expected = stats.binomtest(*tally).proportion_ci(method="wilson")
    assert Tally(*tally).interval == pytest.approx(
        (100 * expected.low, 100 * expected.high), abs=0.006
    )


@pytest.mark.parametrize(("wins", "losses"), [(1, 0), (5, 5), (30, 12), (4000, 4200)])
def test_the_paired_test_equals_scipys(wins, losses):
    first, second = [True] * wins + [False] * losses, [False] * wins + [True] * losses
    paired = compare([*first, True, False], [*second, True, False])
    assert paired.p_value == pytest.approx(stats.binomtest(wins, wins + losses).pvalue)
    assert paired.interval[0] <= paired.difference <= paired.interval[1]


def test_equal_predictions_do_not_differ():
    assert compare([True, False], [True, False]) == (0, (0, 0), 0, 0, 1)


def test_spelling_is_no_mistake_but_silence_is():
    questions = [asked(answer="acoustic_guitar")] * 3
    assert marks(questions, [" Acoustic Guitar", "guitar", None]) == [True, False, False]


def test_a_spreadsheets_numbers_and_truth_values_are_the_same_answers():
    questions = [asked(answer=answer) for answer in ("2", "yes", "20")]
    assert marks(questions, ["2.0", "TRUE", "2.0"]) == [True, True, False]


def test_question_only_falls_back_to_the_template_and_then_to_all():
    train = [
        asked("A?", "no", template="T"),
        *[asked("B?", "yes", template="T")] * 2,
        *[asked("C?", "one")] * 3,
    ]
    tests = [asked("a?", template="T"), asked("New?", template="T"), asked("Other?")]
    assert question_only(train, tests) == ["no", "yes", "one"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"row": 2, "answer": "a"}', "line 1: there is no row 2"),
        ('{"row": 0, "answer": "a"}\n{"row": 0, "answer": "b"}', "line 2: row 0 is answered twice"),
        ('{"row": -1, "answer": "a"}', "expected a row"),
        ('{"question_id": 1, "answer": "a"}', "expected a row"),
    ],
)
def test_predictions_for_another_file_are_refused(tmp_path, text, cause):
    (tmp_path / "p.jsonl").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_predictions(tmp_path / "p.jsonl", 2)


def test_the_command_needs_no_workspace_and_counts_gaps_aloud(tmp_path):
    write_questions([asked(kind="Audio/Counting")] * 4, tmp_path / "q.jsonl")
    (tmp_path / "a.jsonl").write_text(
        "".join(f'{{"row": {n}, "answer": "yes"}}\n' for n in (3, 0, 1))
    )
    (tmp_path / "b.csv").write_text("row,answer\n0,yes\n1,no\n2,no\n3,no\n")
    done = run(
        "shrike", "score", "q.jsonl", "a.jsonl", "--against", "b.csv", "--json", cwd=tmp_path
    )
    score = json.loads(done.stdout)
    assert (score["accuracy"], score["by_type"]) == (75, {"Audio/Counting": 75})
    assert (score["against"]["accuracy"], score["against"]["difference"]) == (25, 50)
    assert "no answer to 1 question" in done.stderr


def test_the_defaults_are_the_papers_recipe():
    assert differences_from_paper(default_settings()) == []
    assert differences_from_paper(default_settings(model__width=64)) == [
        ("model.width", "512", "64")
    ]
