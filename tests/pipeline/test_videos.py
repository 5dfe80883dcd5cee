"""Folders as they are."""

import json
import shutil

import numpy as np
import pytest
import soundfile

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.data.videos import Ids, find_videos
from shrike_avqa.pipeline.workspace.create import create_workspace
from tests.features.video.fixtures import write_video
from tests.workspaces import run_stages

NAMES = ["-dash", "a b", "二胡 [a'b] 100%", "00003491", "x.y#03_flip", "caf\u00e9"]
LITTER = [".hidden.mp4", "._a b.mp4", "c.mp4.part", "c.mp4.crdownload", "c.f137.mp4", "c.temp.mp4",
          "notes.txt", "Thumbs.db", ".trash/old.mp4", "__MACOSX/a b.mp4"]  # fmt: skip


@pytest.fixture
def untidy(tmp_path):
    workspace = create_workspace(tmp_path / "w", {"clip.max_rejected": 0.5})
    videos, one = workspace.videos, write_video(tmp_path / "one.mp4", 2)
    names = [f"{NAMES[0]}.MP4", *(f"sub/deep/{name}.mp4" for name in NAMES[1:-1]), "cafe\u0301.Mov"]
    for name in (*names, *LITTER, "twin.mp4", "sub/twin.mkv", "../../../far/linked_folder.mp4"):
        (videos / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(one, videos / name)
    (videos / "empty.mp4").touch()
    for link, target in {
        "linked.mp4": one, "sub/linked.mp4": one, "gone.mp4": tmp_path / "gone",
        "far": tmp_path / "far", "sub/loop": videos,
    }.items():  # fmt: skip
        (videos / link).symlink_to(target)
    return workspace


def test_every_video_is_clipped_once_and_the_rest_are_named(untidy, empty_cache, capfd):
    run_stages(untidy.root, "clip")
    manifest = json.loads(untidy.artifact("clips", "manifest.json").read_text())
    assert set(manifest["videos"]) == {*NAMES, "linked", "linked_folder"}
    assert {path.stem for path in untidy.artifact("clips").glob("*.mkv")} == set(manifest["videos"])
    reasons = {entry["source"]: entry["reason"] for entry in manifest["rejected"]}
    assert set(reasons) == {"empty.mp4", "gone.mp4", "twin.mp4", "sub/twin.mkv"}
    assert "sub/twin.mkv and twin.mp4" in reasons["twin.mp4"]
    assert "empty.mp4" in capfd.readouterr().out
    assert len(list((empty_cache / "clip").glob("*/*"))) == 1  # They all have one content.


def test_too_many_rejects_fail_the_stage_at_its_end(tmp_path):
    workspace = create_workspace(tmp_path, {})
    write_video(workspace.videos / "good.mp4", 1)
    (workspace.videos / "bad.mp4").write_text("<html>")
    with pytest.raises(InputError, match=r"1 of 2 failed, more than clip\.max_rejected"):
        run_stages(tmp_path, "clip")
    assert workspace.artifact("clips", "good.mkv").exists()


def test_a_missing_folder_has_no_videos(tmp_path):
    assert find_videos(tmp_path / "none") == ({}, {})


@pytest.mark.parametrize(
    ("typed", "found"),
    [
        ("3491", "00003491"),
        ("3491.0", "00003491"),
        (" 00003491.MP4", "00003491"),
        ("CLIP", "Clip"),
        ("007", "007"),
        ("7", None),
        ("aB", "aB"),
        ("ab", None),
        ("../Clip", None),
        ("/etc/x", None),
    ],
)
def test_typed_ids_find_the_one_video_that_they_can_mean(typed, found):
    assert Ids(["00003491", "Clip", "007", "0007", "aB", "Ab"]).find(typed) == found


def test_a_downloaders_halves_are_no_videos_and_names_like_theirs_are(tmp_path):
    whole, picture = write_video(tmp_path / "song.mp4", 1), tmp_path / ".picture.mp4"
    write_video(picture, 1, audio=None)
    halves = ["song.fhls-438", "song.f30080", "song.fhd", "lone.fdash-video=1.5", "lone.f251-drc"]
    for name in halves:
        shutil.copy(picture, tmp_path / f"{name}.mp4")
    soundfile.write(tmp_path / "song.fhls-audio-high.webm", np.zeros(8000), 8000, format="WAV")
    for name in ("song.final", "song.f2019", "duet.flute2"):
        shutil.copy(whole, tmp_path / f"{name}.mp4")
    shutil.copy(picture, tmp_path / "silent.film.mp4")
    write_video(tmp_path / "song.front_2.mp4", 3, audio=None)
    (tmp_path / "J.S.Bach.fugue_01.mp4").write_bytes(whole.read_bytes()[:500])
    videos, refused = find_videos(tmp_path)
    assert videos.pop("song.front_2") and videos.pop("J.S.Bach.fugue_01")
    assert (set(videos), refused) == (
        {"song", "song.final", "song.f2019", "duet.flute2", "silent.film"},
        {},
    )
