"""The pages in Chromium. The `tab` fixture also checks the console and the requests of each."""

import json
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.pipeline.report import reading
from tests.pipeline.report.awkward import (
    BREAKOUT,
    GENERATED,
    IDS,
    LONG,
    MARKUP,
    ODD,
    QUESTION,
    SILENT,
)
from tests.workspaces import run, run_stages

pytestmark = pytest.mark.system
expect.set_options(timeout=60_000)  # It only keeps a broken test from hanging.


def visit(tab, root, page, video=None):
    address = (reading.folder(root) / f"{page}.html").as_uri()
    tab.goto(address if video is None else f"{address}#{quote(video, safe='')}")
    if video is not None:
        expect(tab.locator("h1")).to_have_text(video)


def assert_plays(tab, moment):
    audio = moment.locator("audio").element_handle()
    moment.get_by_role("button").click()
    tab.wait_for_function("audio => audio.ended", arg=audio, timeout=60_000)
    assert audio.evaluate("audio => audio.played.end(0)") == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("width", [360, 1280])
@pytest.mark.parametrize("kind", ["awkward", "graphless", "imported"])
def test_every_page_opens_and_fits_the_window(tab, request, kind, width):
    root = request.getfixturevalue(kind)
    tab.set_viewport_size({"width": width, "height": 800})
    last_drawn = {"index": ".curves img", "annotations": "#videos li", "answers": ".moment"}
    for page, selector in (last_drawn | {"video": "#about .tag"}).items():
        visit(tab, root, page, ODD if page == "video" else None)
        expect(tab.locator(selector).last).to_be_visible()
        tab.evaluate("Promise.all([...document.images].map(image => image.decode()))")
        assert tab.evaluate("document.documentElement.scrollWidth") <= width, page


def test_the_browsers_filters_work_and_outlast_a_visit(tab, awkward):
    visit(tab, awkward, "annotations")
    names = tab.locator("#videos b")
    expect(names).to_have_count(GENERATED + len(IDS))
    tab.select_option("[name=instrument]", "erhu")
    expect(names).to_have_text([MARKUP, ODD])
    tab.select_option("[name=order]", "doubt")
    expect(names).to_have_text([ODD, MARKUP])
    tab.select_option("[name=predicate]", "hold")  # In ODD it is a tuba that is held.
    expect(names).to_have_text([MARKUP])
    names.click()
    expect(tab.locator("h1")).to_have_text(MARKUP)
    tab.go_back()
    expect(names).to_have_text([MARKUP])

    for name in ("instrument", "predicate"):
        tab.select_option(f"[name={name}]", "")
    for status, id in {"corrected": SILENT, "failed": ODD}.items():
        tab.select_option("[name=status]", status)
        expect(names).to_have_text([id])
    tab.select_option("[name=status]", "")
    tab.fill("[name=name]", "LONG.mp4")
    expect(names).to_have_text([LONG])
    expect(tab.locator("#count")).to_have_text(f"1 of {GENERATED + len(IDS)}.")


def test_a_long_list_reaches_its_end(tab, changed, monkeypatch):
    monkeypatch.setattr("shrike_avqa.pipeline.report.annotations.PICTURED", 1)
    features = changed / "artifacts" / "features"
    for number in range(100):
        (features / f"{number}.safetensors").hardlink_to(features / f"{SILENT}.safetensors")
    run_stages(changed, "report")
    visit(tab, changed, "annotations")
    for _ in range(2):
        tab.click("#more")
    expect(tab.locator("#videos li")).to_have_count(100 + GENERATED + len(IDS))
    expect(tab.locator("#more")).to_be_hidden()
    tab.locator("#videos a").last.click()
    expect(tab.locator("#unpictured")).to_be_visible()
    expect(tab.locator(".graph")).to_have_count(3)


def test_every_video_has_a_page_whatever_its_name(tab, awkward):
    ids = [*reading.listed(awkward)]
    visit(tab, awkward, "video", ids[0])
    for id in ids[1:]:
        tab.click("#next")
        expect(tab.locator("h1")).to_have_text(id)
        expect(tab.locator(".moment img")).to_have_count(len(reading.segments(awkward, id)))
    expect(tab.locator("#next")).to_be_hidden()
    visit(tab, awkward, "video", "100% absent")
    expect(tab.locator("#unknown")).to_be_visible()


def test_a_videos_page_plays_and_shows_replies_as_text(tab, awkward):
    visit(tab, awkward, "video", ODD)
    first, second, third = tab.locator(".segment").all()
    expect(first.locator(".node")).to_have_text(["person", "erhu", "tuba"])
    expect(first.locator(".label")).to_have_text(["play", "louder"])
    expect(second.locator("pre")).to_contain_text(BREAKOUT)
    expect(second.locator(".fault")).to_contain_text(BREAKOUT)
    expect(third.locator(".drawing")).to_have_text(f"Failed: {BREAKOUT}")
    assert_plays(tab, second)
    visit(tab, awkward, "video", SILENT)
    expect(tab.locator(".moment button")).to_have_count(0)


def test_markup_in_rejects_and_confusions_shows_as_text(tab, awkward):
    visit(tab, awkward, "annotations")
    expect(tab.locator(".faults").first.locator("td").last).to_have_text(BREAKOUT)
    expect(tab.get_by_role("cell", name=f"{MARKUP}.avi")).to_be_visible()
    visit(tab, awkward, "index")
    expect(tab.get_by_role("cell", name=BREAKOUT, exact=True).first).to_be_visible()


def test_answers_are_evaluates_and_can_be_filtered(tab, awkward):
    visit(tab, awkward, "answers")
    lines = (awkward / "artifacts/evaluation/predictions/odd.jsonl").read_text().splitlines()
    given = {row["video_id"]: row["answer"] for row in map(json.loads, lines[: len(IDS)])}
    cases = tab.locator(".case", has=tab.get_by_role("heading", name=QUESTION))
    expect(cases.locator(".truth b")).to_have_text([BREAKOUT] * len(IDS))
    for case in cases.all():
        answer = given[case.locator(".origin a").inner_text()]
        expect(case.locator(".answer")).to_contain_text(answer.replace("_", " "))

    shown = tab.locator(".case:visible")
    tab.select_option("[name=outcome]", "right")
    expect(shown).to_have_count(tab.locator(".tag.right").count())
    tab.select_option("[name=outcome]", "")
    kind = tab.select_option("[name=type]", index=1)[0]
    assert {case.get_attribute("data-type") for case in shown.all()} == {kind}
    tab.select_option("[name=type]", "")
    cases.get_by_role("link", name=ODD).click()
    expect(tab.locator("h1")).to_have_text(ODD)


def test_the_explanation_works_alone(tab, explained):
    tab.goto(explained[1].as_uri())
    expect(tab.locator("h1")).to_have_text(f"{MARKUP}.mp4")
    case = tab.locator(".case").first
    expect(case.locator("h2")).to_have_text(QUESTION)
    expect(case.locator(".lane .rival")).to_have_count(2)
    for number, graph in enumerate(json.loads(case.get_attribute("data-graphs"))):
        case.locator(".filmstrip button").nth(number).click()
        expect(case.locator(".moment b")).to_have_text(f"0:0{number}")
        chosen = {tuple(triplet) for triplet, score in graph if score}
        expect(case.locator(".arrow.lit")).to_have_count(len(chosen))
    assert_plays(tab, case.locator(".moment"))


def test_with_no_model_the_page_draws_who_plays_when(tab, awkward, tmp_path):
    video, page = awkward / "data" / "videos" / f"{MARKUP}.mp4", tmp_path / "why.html"
    run("shrike", "ask", video, QUESTION, "--graphs", "--explain", page, cwd=awkward)
    tab.set_viewport_size({"width": 360, "height": 800})
    tab.goto(page.as_uri())
    expect(tab.locator("h1")).to_have_text(video.name)
    expect(tab.locator("h2")).to_have_text(QUESTION)
    expect(tab.locator(".part").first).to_be_visible()
    tab.locator(".filmstrip button").last.click()
    assert_plays(tab, tab.locator("#picked .moment"))
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360
