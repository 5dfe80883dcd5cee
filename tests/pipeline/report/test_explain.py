import json
import re

import pytest

from shrike_avqa.pipeline.data.questions import read_questions
from tests.pipeline.report import reading
from tests.pipeline.report.awkward import MARKUP, QUESTION, SILENT
from tests.workspaces import run


def test_the_page_shows_what_was_printed_and_only_json_is_on_standard_output(explained):
    done, page = explained
    answers = json.loads(done.stdout)
    assert [answer["question"] for answer in answers] == [QUESTION, "How many?"]
    for answer in answers:
        assert f"{answer['question']} cannot tell {answer['reason']}" in reading.words(page)
    assert page.as_uri() in done.stderr


def test_an_answer_is_shown_with_its_evidence(awkward, tmp_path):
    asked, page = read_questions(awkward / "data/questions/train.json")[0], tmp_path / "why.html"
    video = awkward / "data" / "videos" / f"{asked.video_id}.mp4"
    done = run("shrike", "ask", video, asked.question, "--json", "--explain", page, cwd=awkward)
    (answer,) = json.loads(done.stdout)
    shown = f"{answer['question']} {answer['answer'].replace('_', ' ')} {answer['confidence']:.0%}"
    assert shown in reading.words(page)
    assert answer["evidence"] in reading.words(page)


def test_it_is_one_file_that_holds_the_video_once(explained):
    _, page = explained
    assert [*page.parent.iterdir()] == [page]
    assert re.findall(r'(?:src|href)="([^"]*)"', page.read_text()) == ["data:,"]
    (reel,) = reading.reels(page)
    assert (reel["video"], len(reel["moments"])) == (f"{MARKUP}.mp4", 3)


def test_the_second_models_windows_are_its_own(explained):
    text = explained[1].read_text()
    ours, rivals = (
        re.findall(rf'class="{name}" points="(.*?)"', text) for name in ("total", "rival")
    )
    assert len(ours) == len(rivals) == 4 and not set(ours) & set(rivals)


def test_a_plain_question_loads_nothing_of_the_report(awkward):
    video = awkward / "data" / "videos" / f"{SILENT}.mp4"
    done = run("shrike", "ask", video, "Who?", cwd=awkward, env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = set(re.findall(r"\| +([\w.]+)$", done.stderr, re.MULTILINE))
    assert "shrike_avqa.pipeline.inference.model" in imported and "has no sound" in done.stderr
    assert not imported & {"shrike_avqa.pipeline.report", "matplotlib"}


@pytest.mark.parametrize(
    ("options", "remedy"),
    [
        (["--compare", "artifacts/answer_model"], "Add --explain"),
        (["--explain", f"data/videos/{SILENT}.mp4"], "must end in .html"),
        (["--explain", "why.html", "--compare", "data"], "data holds no trained model"),
    ],
)
def test_mistakes_are_told_before_any_answer(awkward, options, remedy):
    done = run(
        "shrike", "ask", f"data/videos/{SILENT}.mp4", "Who?", *options, cwd=awkward, ok=False
    )
    assert remedy in done.stderr and not done.stdout
