import json
import random
import time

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
        read_predictions(tmp_path / "p.jsonl", [asked()] * 2)


@pytest.mark.parametrize(
    ("truth", "same", "other"),
    [
        ("two", ["2", "2.0", "2,0", "Two.", "**2**"], ["20", "-2", "2.5", "2,000"]),
        ("21", ["twenty-one", "Twenty one"], ["twenty"]),
        ("more than ten", ["More than 10."], ["10"]),
        ("yes", ["Yes.", "Yes!", '"yes"', "WAHR", "VRAI", "ИСТИНА", "DOĞRU"], ["FALSCH", "1"]),
        ("no", ["FAUX", "FALSO", "ЛОЖЬ", "YANLIŞ"], ["not"]),
        ("c", ["C."], ["c#"]),
    ],
)
def test_one_answer_in_other_spellings(truth, same, other):
    given = same + other
    assert marks([asked(answer=truth)] * len(given), given) == [a in same for a in given]


PAIR = [asked("How many drums?", "two"), asked("Is it loud?", "yes")]


def predicted(tmp_path, questions=PAIR, own=False, **columns):
    rows = [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]
    (tmp_path / "p.json").write_text(json.dumps([{"row": n} | row for n, row in enumerate(rows)]))
    return read_predictions(tmp_path / "p.json", questions, own)


@pytest.mark.parametrize(
    ("columns", "answers"),
    [
        ({"answer": ["2"], "video_id": ["videos/001.MP4"]}, ["2", None]),
        ({"answer": ["2"], "question": ["how many <Object> ？"]}, ["2", None]),
        ({"answer": ["two", "yes"], "pred": ["one", None]}, ["one", None]),
        ({"answer": ["two", "yes"], "Predicted Answer": ["two", "no"]}, ["two", "no"]),
        ({"prediction": ["one", "no"]}, ["one", "no"]),
        ({"row": ["1.0"], "answer": ["no"]}, [None, "no"]),
        ({"answer": ["two", "no"], "truth": ["two", "yes"]}, ["two", "no"]),
        ({"answer": ["two", "yes"], "truth": ["2", "yes"], "time": [0.5, 1.25]}, ["two", "yes"]),
        ({"answer": ["7", "cello"]}, ["7", "cello"]),
    ],
)
def test_the_models_answers_are_found(tmp_path, columns, answers):
    assert predicted(tmp_path, **columns) == answers


@pytest.mark.parametrize(
    ("columns", "cause"),
    [
        ({"answer": ["two"], "video_id": ["2"]}, "item 1: row 0 has video '2', where .* '1'"),
        ({"answer": ["two"], "question": ["Is it loud?"]}, "has 'Is it loud"),
        ({"answer": ["2"], "question": ["How many <A>?"], "templ_values": [["tubas"]]}, "tubas"),
        ({"answer": ["two", "yes"], "llm_said": ["Maybe one", "No"]}, "'answer' or 'llm_said'"),
        ({"answer": ["two", "yes"], "out": [{"text": "one"}, {}]}, "'answer' or 'out'"),
        ({"answer": ["two", "yes"], "Answer": ["one", "no"]}, "'answer' or 'Answer'"),
        ({"answer": ["two"], "pred": ["one"], "guess": ["six"]}, "'pred' or 'guess'"),
        ({"answer": ["six"], "pred": ["one"]}, "'answer' or 'pred'"),
        ({"answer": [17, 31]}, "none of the question file's answers"),
        ({"answer": ["There are two drums", "It is very loud"]}, "none of the question file's"),
    ],
)
def test_predictions_that_would_be_misread_are_refused(tmp_path, columns, cause):
    with pytest.raises(InputError, match=cause):
        predicted(tmp_path, **columns)


def test_strange_answers_are_refused_unless_they_are_the_pipelines_own(tmp_path):
    with pytest.raises(InputError, match="such as 'zwei'"):
        predicted(tmp_path, PAIR * 30, answer=["zwei"] * 60)
    assert predicted(tmp_path, PAIR * 30, own=True, answer=["zwei"] * 60) == ["zwei"] * 60


@pytest.mark.parametrize("answers", [[1, 1], [2, 2], ["B", "(b)"], ["cello", "B"]])
def test_a_prediction_may_be_a_place_among_the_choices(tmp_path, answers):
    question = asked(answer="flute")._replace(choices=("flute", "cello"), first_place=0)
    assert predicted(tmp_path, [question] * 2, answer=answers) == ["cello", "cello"]


def test_question_only_breaks_ties_by_the_wider_group_and_then_by_the_alphabet():
    train = [asked("A?", answer, template="T") for answer in "zyx"]
    assert question_only(train, train[:1]) == ["x"]
    assert question_only([*train, asked("B?", "y")], train[:1]) == ["y"]
    assert question_only([*train, asked("B?", "y"), asked("C?", "z", template="T")], train[:1]) == [
        "z"
    ]


def test_question_only_is_quick_with_many_distinct_answers():
    train = [asked(f"{n}?", f"a{n}") for n in range(5000)]
    start = time.process_time()
    answers = question_only(train, train + [asked(f"New {n}?") for n in range(5000)])
    assert time.process_time() - start < 3
    assert answers == [q.answer for q in train] + ["a0"] * 5000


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
