import json
import re
import shutil

import numpy as np
import pytest

from shrike_avqa.features.video.stored import read_clip
from shrike_avqa.pipeline.scoring.paper import TABLE_1
from tests.features.video.fixtures import pitch, read_number, read_pitch
from tests.pipeline.report import reading
from tests.pipeline.report.awkward import (
    BREAKOUT,
    BRIEF,
    GENERATED,
    IDS,
    LATER_STAGES,
    LONG,
    MARKUP,
    ODD,
    SILENT,
)
from tests.workspaces import outputs, run_stages, set_params


def words(root, page):
    return reading.words(reading.folder(root) / f"{page}.html")


def test_results_hold_each_splits_figures_and_the_models(awkward):
    metrics = json.loads((awkward / "artifacts/evaluation/metrics.json").read_text())
    page = words(awkward, "index")
    assert re.findall(r"Accuracy on (\w+)", page) == ["test", "odd", "val"]
    test = metrics["test"]
    assert f"{test['accuracy']:.2f}% this model {test['question_only']:.2f}% question only" in page
    for name, accuracy in test["by_type"].items():
        assert f"{name.replace('/', ' / ')} {accuracy:.2f}" in page
    assert "Counted as wrong: 1 question without a video" in page
    assert "Generated videos" in page and "Audio logmel" in page and "model.width 512 16" in page
    assert re.search(r"Throughput .* evaluate \d+ questions", page)
    assert f"{test['graph_only']:.2f}% graphs only" in page
    assert (
        len([*reading.folder(awkward).glob("*.svg")]) == 4 + 3
    )  # curves, and a split's confidence


@pytest.mark.parametrize(
    ("audio", "generated", "shown"),
    [(1611, False, True), (1610, False, False), (1611, True, False)],
)
def test_the_papers_figures_are_only_beside_its_test_split(changed, audio, generated, shown):
    path = changed / "artifacts/evaluation/details.json"
    details = json.loads(path.read_text()) | {"generated": generated}
    sizes = {"Audio": audio, "Visual": 2422, "Audio-Visual": 5096, "All": audio + 7518}
    groups = {name: [1000, size] for name, size in sizes.items()}
    details["splits"]["test"] |= {"groups": groups, "question_only": groups}
    path.write_text(json.dumps(details))
    run_stages(changed, "report")
    page = words(changed, "index")
    assert (f"{TABLE_1['All']}% reported in the paper" in page) == shown
    assert page.count("Paper's Table 1") == shown
    assert ("Generated videos" in page) == generated


def test_settings_are_the_trained_models_and_hold_no_address(changed):
    set_params(changed, {"model.width": 64, "annotate.url": "http://127.0.0.1:1/private"})
    shutil.rmtree(changed / ".shrike" / "timings")
    run_stages(changed, "report")
    page = words(changed, "index")
    assert "model.width 512 16" in page and "private" not in page and "Throughput" not in page


def test_the_same_inputs_give_the_same_bytes(awkward, changed):
    run_stages(changed, "report")
    assert outputs(changed, "report") == outputs(awkward, "report")


def test_every_video_is_listed_with_its_faults(awkward):
    videos = reading.listed(awkward)
    assert len(videos) == GENERATED + len(IDS)
    assert videos[ODD]["statuses"] == ["failed", "dropped"]
    assert videos[ODD]["instruments"] == {"erhu": ["louder", "play"], "tuba": ["hold", "louder"]}
    assert videos[MARKUP]["statuses"] == ["clean", "empty"]
    assert videos[SILENT]["statuses"] == ["clean", "corrected", "silent"]
    assert reading.segments(awkward, SILENT)[0]["triplets"] == ["person play suona"]
    assert [segment["error"] for segment in reading.segments(awkward, ODD)] == [
        None,
        None,
        BREAKOUT,
    ]
    page = words(awkward, "annotations")
    assert "1 failed segments 1 corrected segments 2 rejected files" in page
    assert "broken.mp4" in page and "person hold erhu 2" in page


def test_a_segment_shows_its_own_frame_and_plays_its_own_second(awkward):
    entry = json.loads((awkward / "artifacts/clips/manifest.json").read_text())["videos"][LONG]
    seconds = [entry["seconds"][step] for step in entry["segments"]]
    moments = reading.media(awkward, LONG)
    assert [read_number(reading.frame(moment)) // 2 for moment in moments] == seconds
    assert [read_pitch(reading.sound(moment)) for moment in moments] == [*map(pitch, seconds)]
    stored = read_clip(awkward / "artifacts" / "clips" / f"{LONG}.mkv", entry["segments"])
    np.testing.assert_array_equal([*map(reading.sound, moments)], stored.sound)
    assert (seconds[-1], reading.segments(awkward, LONG)[-1]["time"]) == (118, "1:58")
    assert {moment["sound"] for moment in reading.media(awkward, SILENT)} == {None}


def test_a_swapped_sound_track_is_the_one_that_plays(awkward):
    (reel,) = [r for r in reading.reels(reading.folder(awkward) / "answers.html") if r["sound_of"]]
    assert (reel["video"], reel["sound_of"]) == (ODD, BRIEF)
    assert [read_pitch(reading.sound(moment)) for moment in reel["moments"]] == [pitch(0)] * 3


def test_media_are_sampled_and_graphs_are_not(changed, monkeypatch):
    monkeypatch.setattr("shrike_avqa.pipeline.stages.report.EXAMPLES", 1)
    monkeypatch.setattr("shrike_avqa.pipeline.report.annotations.PICTURED", 2)
    monkeypatch.setattr("shrike_avqa.pipeline.report.catalogue.VIDEOS_A_FILE", 4)
    run_stages(changed, "report")
    videos = reading.listed(changed)
    (example,) = reading.reels(reading.folder(changed) / "answers.html")
    assert {id for id, video in videos.items() if video["poster"]} == {example["video"], ODD}
    assert len([*reading.folder(changed).glob("data/media/*")]) == 2
    for id in videos:
        stored = json.loads((changed / "artifacts" / "annotations" / f"{id}.json").read_text())
        replies = [segment["reply"] for segment in stored["segments"]]
        assert [segment["reply"] for segment in reading.segments(changed, id)] == replies


def test_without_a_scene_graph_or_a_validation_split(graphless):
    assert [path.name for path in reading.folder(graphless).glob("*_[a-z]*.svg")] == [
        "answer_loss.svg"
    ]
    page = words(graphless, "index")
    assert "model.scene_graph true false" in page and "Accuracy on val" not in page


def test_with_imported_features_and_no_clips(imported):
    videos = reading.listed(imported)
    assert len(videos) == GENERATED + len(IDS) - 1
    assert all(video["statuses"] == ["bare"] and not video["poster"] for video in videos.values())
    assert f"{LONG}.npy is cut off" in words(imported, "annotations")
    reels = reading.reels(reading.folder(imported) / "answers.html")
    assert reels and all(reel["times"] and not reel["moments"] for reel in reels)


@pytest.mark.parametrize("val", ["val", None])
def test_without_a_test_set(changed, val):
    set_params(changed, {"data.tests": {}, "data.val": val})
    run_stages(changed, LATER_STAGES[0], "evaluate", "report")
    assert ("Accuracy on val" if val else "Nothing was evaluated") in words(changed, "index")
    assert bool(reading.reels(reading.folder(changed) / "answers.html")) == bool(val)
