"""Question files as they are published, saved and typed."""

import json

import pytest

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.questions import answer_list, read_questions, write_questions
from shrike_avqa.pipeline.data.splits import read_splits
from shrike_avqa.pipeline.workspace.create import create_workspace
from shrike_avqa.pipeline.workspace.settings import preset_changes

PUBLISHED = [
    {
        "video_id": "00000028", "question_id": 7, "type": '["Audio-Visual", "Counting"]',
        "question_content": "How many sounding <Object> in the video？",
        "templ_values": '["acoustic_guitar"]', "question_deleted": 0, "anser": "two",
    },
    {
        "video_id": "-a#03_flip", "question_id": None, "type": '["Audio", "Comparative"]',
        "question_content": "Is the <Object> louder, or the <Object>? ",
        "templ_values": ["erhu", "pipa"], "anser": "no", "unmatch_audio": "00008531",
    },
]  # fmt: skip
EXPECTED = [
    (
        "00000028",
        "How many sounding acoustic guitar in the video?",
        "two",
        "Audio-Visual/Counting",
        "",
    ),
    ("-a#03_flip", "Is the erhu louder, or the pipa?", "no", "Audio/Comparative", "00008531"),
]
HEADER = "video_id,question,answer,type,sound_id"
CSV = HEADER + "".join(f'\n{v},"{q}",{a},{t},{s}' for v, q, a, t, s in EXPECTED) + "\n"
PLAIN = [dict(zip(HEADER.split(","), row, strict=True)) for row in EXPECTED]


def read(tmp_path, name, text):
    path = tmp_path / name
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return read_questions(path)


def separated(separator):
    return "\n".join(separator.join(row) for row in (HEADER.split(","), *EXPECTED))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps(PUBLISHED)),
        ("a.JSON", "\ufeff" + json.dumps(PUBLISHED, indent=2).replace("\n", "\r\n")),
        ("a.json", json.dumps([PLAIN[0], {}, None, PLAIN[1]])),
        ("a.jsonl", "\n\n".join(map(json.dumps, PUBLISHED))),
        ("a.json", "\r\n".join(map(json.dumps, PLAIN))),
        ("a.csv", CSV),
        ("a.csv", "\ufeff" + CSV.replace("\n", "\r\n")),
        ("a.csv", CSV.replace("\n", "\r")),
        ("a.csv", "sep=;\n" + separated(";")),
        ("a.tsv", separated("\t")),
        ("a.csv", separated(" | ")),
        ("a.csv", "My questions, 2026\n\n,,,,\n" + CSV.replace("\n", "\n,,,,\n\n")),
        ("a.csv", CSV.replace(HEADER, " Video ID , QUESTION,Answer ,Question Type,sound-id")),
        ("a.csv", CSV.replace(",two,Audio-Visual/Counting", ", Two , audio visual / counting")),
        ("a.csv", CSV.replace("\n-a", f"\n{HEADER}\n-a").replace("\n", ",,\n")),
    ],
)
def test_every_form_gives_the_clean_result(tmp_path, name, text):
    assert [question[:5] for question in read(tmp_path, name, text)] == EXPECTED


def test_numbers_and_truth_values_where_text_belongs(tmp_path):
    rows = [
        {"video": 3491.0, "question": "How many?", "answer": 0},
        {"video": 7, "question": "Is it?", "answer": False},
    ]
    questions = read(tmp_path, "a.json", json.dumps(rows))
    assert [(q.video_id, q.answer) for q in questions] == [("3491", "0"), ("7", "no")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        (
            "a.csv",
            "video_id,question,answer\n1,Why?,no\n\n2,,no",
            "a.csv, line 4: there is no question",
        ),
        ("a.csv", "video_id,question,answer\n1,Who, then?,me", "line 2: there are more cells"),
        ("a.csv", 'video_id,question,answer\n1,"Why?,no\n2,Who?,me', "line 2"),
        ("a.csv", "video,question,answer,type\n1,Which, a or b?,a", "line 2.*double quotes"),
        ("a.csv", 'video,question,answer\n1,"Why?,no\n2,"Who?",me', "line 2.*quote left open"),
        ("a.json", json.dumps({"questions": PUBLISHED}, indent=1), "inside {.questions"),
        ("a.csv", "id,text\n1,Why?", "no header row with the columns video_id"),
        ("a.csv", "video_id,question,answer,Answer\n", "two columns are called answer"),
        ("a.csv", "video_id,question,answer\n1,Café?,no".encode("cp1252"), "line 2.*UTF-8"),
        ("a.csv", CSV.encode("utf-16"), "UTF-8"),
        ("a.csv", f"video_id,question,answer\n1,{'why ' * 200},no", "line 2.*longer than 500"),
        ("a.json", '[{"video_id": "1",\n"question": "Why?",}]', "a.json, line 2"),
        ("a.json", '[{"video_id": "1", "question": "Why?"}]', "item 1: there is no answer"),
        ("a.json", json.dumps([PUBLISHED[1] | {"templ_values": ["erhu"]}]), "fewer values"),
        ("a.json", "[1]", "item 1: expected an object"),
        ("a.json", "", "holds no questions"),
        ("a.xlsx", "PK", "Save it as one of them"),
    ],
)
def test_a_fault_is_named_with_its_place(tmp_path, name, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, name, text)


def test_stored_questions_read_back_the_same(tmp_path):
    questions = read(tmp_path, "a.json", json.dumps(PUBLISHED))
    write_questions(questions, tmp_path / "stored.jsonl")
    assert read_questions(tmp_path / "stored.jsonl") == questions


def test_answers_keep_their_commonest_spelling(tmp_path):
    rows = "".join(
        f"\n1,What?,{a}" for a in ("electric bass", "Electric_Bass", "electric_bass", "no")
    )
    assert answer_list(read(tmp_path, "a.csv", "video,question,answer" + rows)) == [
        "electric_bass",
        "no",
    ]


def workspace_with(tmp_path, files, **changes):
    workspace = create_workspace(tmp_path, preset_changes(["laptop"]) | changes)
    for name, ids in files.items():
        rows = "".join(f"\n{id},Is it {n}?,yes" for id in ids for n in range(2))
        (workspace.question_files / name).write_text("video_id,question,answer" + rows)
    return workspace


@pytest.mark.parametrize("named", [False, True])
def test_a_split_by_video_shares_no_video_however_its_id_is_written(tmp_path, named):
    ids = [*range(20), *(f"{n:08}" for n in range(20))]
    files = {"train.csv": ids[:25], "val.csv": ids[25:30], "test.csv": ids[30:]}
    changes = {"data.split": "video"} if named else {}
    splits = read_splits(workspace_with(tmp_path, files if named else {"mine.csv": ids}, **changes))
    videos = {name: {int(q.video_id) for q in split} for name, split in splits.items()}
    assert {name: len(group) for name, group in videos.items()} == {
        "train": 14,
        "val": 2,
        "test": 4,
    }
    assert set.union(*videos.values()) == set(range(20))


def test_one_training_set_against_several_test_sets(tmp_path):
    files = {"train.csv": [1, 2], "Head.CSV": [3], "tail.csv": [4]}
    changes = {"data.val": None, "data.tests": {"head": "head", "tail": "tail.csv"}}
    splits = read_splits(workspace_with(tmp_path, files, **changes))
    assert {name: len(split) for name, split in splits.items()} == {
        "train": 4,
        "head": 2,
        "tail": 2,
    }


def test_a_missing_split_is_named(tmp_path):
    with pytest.raises(
        InputError, match=r"data\.val is val, but .* has only test\.csv, train\.csv"
    ):
        read_splits(workspace_with(tmp_path, {"train.csv": [1], "test.csv": [2]}))
