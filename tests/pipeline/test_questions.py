"""Question files as they are published, saved and typed."""

import json
import zipfile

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
        ("a.ods", "PK", "Save it as one of them"),
        ("~$a.xlsx", "owner", "Save it again as .xlsx"),
        ("a.csv", 'video,question,answer,templ_values\n1,<A> or <B>?,no,"a, b, c"', "more values"),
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


def test_a_number_is_one_class_in_digits_and_in_words(tmp_path):
    rows = "".join(f"\n1,What?,{a}" for a in ("2", "two", "Two", "WAHR", "yes", "yes"))
    assert answer_list(read(tmp_path, "a.csv", "video,question,answer" + rows)) == ["two", "yes"]


@pytest.mark.parametrize(
    ("template", "values", "text"),
    [
        ("<A> or <B>?", '["drum, big", "fl\\u00fbte"]', "drum, big or flûte?"),
        ("<A> or <B>?", """['drum, big', "Bob's"]""", "drum, big or Bob's?"),
        ("<A> or <B>?", "['drum' 'flute']", "drum or flute?"),
        ("<A> or <B>?", "drum, Bob's", "drum or Bob's?"),
        ("Is it <A>?", "drum, big", "Is it drum, big?"),
    ],
)
def test_a_comma_may_be_inside_a_value(tmp_path, template, values, text):
    row = {"video": 1, "question": template, "answer": "no", "templ_values": values}
    assert read(tmp_path, "a.json", json.dumps([row]))[0].question == text


def multiple_choice(tmp_path, choices, answers):
    rows = [{"video": 1, "question": "Which?", "answer": answer} | choices for answer in answers]
    return read(tmp_path, "a.json", json.dumps(rows))


@pytest.mark.parametrize(
    ("choices", "answers", "texts"),
    [
        ({"multi_choice": ["flute", "Cello"]}, [1], ["cello"]),
        ({"multi_choice": ["flute", "cello"]}, [1, 2], ["flute", "cello"]),
        ({"choices": "['flute', 'cello']"}, [1, 0], ["cello", "flute"]),
        ({"choices": "flute, alto | cello"}, [0], ["flute, alto"]),
        ({"a0": "flute", "a1": "cello", "a2": ""}, [1], ["cello"]),
        ({"Option 1": "flute", "Option 2": "cello"}, [1], ["flute"]),
        ({"A": "flute", "B": "cello"}, ["B", "(a)", "flute"], ["cello", "flute", "flute"]),
        ({"options": ["A. flute", "B. cello"]}, ["B", "A. flute"], ["cello", "flute"]),
        ({"options": {"A": "flute", "B": "cello"}}, ["B"], ["cello"]),
        ({"choices": [2, 1, 3]}, [0, 1, 2], ["2", "1", "3"]),
        ({"choices": [2, 1, 7]}, [7, 1], ["7", "1"]),
        ({"choices": ["2", "1", "many"]}, [1, "many"], ["1", "many"]),
    ],
)
def test_a_place_among_choices_is_read_as_its_text(tmp_path, choices, answers, texts):
    questions = multiple_choice(tmp_path, choices, answers)
    assert [q.answer for q in questions] == texts
    write_questions(questions, tmp_path / "stored.jsonl")
    assert read_questions(tmp_path / "stored.jsonl") == questions


@pytest.mark.parametrize(
    ("choices", "answers", "cause"),
    [
        (["flute", "cello"], [1], "fit several"),
        ([2, 1, 3], [1, 2, 3], "fit several"),
        (["C", "A", "G"], ["A"], "fit several"),
        (["flute", "cello"], [0, 2], "fit none"),
        (["flute", "cello"], ["C"], "none of the choices"),
        (["flute", "cello"], [0, "cello"], "none of the choices"),
    ],
)
def test_an_uncertain_place_is_not_guessed(tmp_path, choices, answers, cause):
    with pytest.raises(InputError, match=cause):
        multiple_choice(tmp_path, {"choices": choices}, answers)


def test_avqas_video_is_its_name_and_not_its_serial_number(tmp_path):
    row = {"video_name": "a_30", "video_id": 341, "question_text": "Which?", "answer": 0}
    (question,) = read(tmp_path, "a.json", json.dumps([row | {"multi_choice": ["x", "y"]}]))
    assert question[:3] == ("a_30", "Which?", "x")


def workbook(path, merged="", **sheets):
    """The least that is a workbook. A tuple is a formula and the value saved with it."""

    def cell(value):
        formula, value = value if isinstance(value, tuple) else ("", value)
        kind, value = {bool: ("b", int(value is True)), str: ("str", value)}.get(
            type(value), ("n", value)
        )
        return f'<c t="{kind}">{formula and f"<f>{formula}</f>"}<v>{value}</v></c>'

    listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
    kinds = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
    link = '<Relationship Id="{}" Type="' + kinds + '/{}" Target="{}.xml"/>'
    links = "".join(link.format(name, "worksheet", f"worksheets/{name}") for name in sheets)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        root = link.format("book", "officeDocument", "xl/workbook")
        archive.writestr("_rels/.rels", f"<Relationships>{root}</Relationships>")
        archive.writestr("xl/workbook.xml", f"<workbook><sheets>{listed}</sheets></workbook>")
        archive.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{links}</Relationships>")
        for name, rows in sheets.items():
            data = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
            merges = merged and f'<mergeCells><mergeCell ref="{merged}"/></mergeCells>'
            sheet = f"<worksheet><sheetData>{data}</sheetData>{merges}</worksheet>"
            archive.writestr(f"xl/worksheets/{name}.xml", sheet)
    return path


SHEET = [["Video ID", "Question", "Answer"], [3491, "Is it?", True], [7, "How many?", ("1+1", 2)]]


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    rows = [["My questions"], [], *SHEET, ["", "Is it not?", False]]
    path = workbook(tmp_path / "a.xlsx", "A5:A6", notes=[["Hello"]], empty=[], asked=rows)
    assert [(q.video_id, q.answer, q.origin) for q in read_questions(path)] == [
        ("3491", "yes", "a.xlsx, row 4"),
        ("7", "2", "a.xlsx, row 5"),
        ("7", "no", "a.xlsx, row 6"),
    ]


def test_two_sheets_of_questions_are_not_chosen_between(tmp_path):
    with pytest.raises(InputError, match="has train and test"):
        read_questions(workbook(tmp_path / "a.xlsx", train=SHEET, test=SHEET))


def test_the_size_limit_holds_for_the_unpacked_workbook(tmp_path, monkeypatch):
    monkeypatch.setattr("shrike_avqa.pipeline.data.rows.MAX_FILE_BYTES", 10_000)
    with pytest.raises(InputError, match="unpacks to more"):
        read_questions(workbook(tmp_path / "a.xlsx", asked=[*SHEET, [" " * 10_000]]))


def test_a_workbook_gives_way_to_a_text_file_of_its_name(tmp_path):
    workspace = workspace_with(tmp_path, {"train.csv": [1, 2], "val.csv": [3], "~$test.xlsx": []})
    for name in ("train.xlsx", "test.xlsx"):
        workbook(workspace.question_files / name, asked=SHEET)
    origins = [split[0].origin for split in read_splits(workspace).values()]
    assert origins == ["train.csv, line 2", "val.csv, line 2", "test.xlsx, row 2"]


def test_a_lone_file_is_still_split_beside_a_workbook(tmp_path):
    workspace = workspace_with(tmp_path, {"mine.csv": range(10), "notes.xlsx": []})
    assert sum(map(len, read_splits(workspace).values())) == 20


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
