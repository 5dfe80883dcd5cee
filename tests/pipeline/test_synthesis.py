"""Ensembles composed from solos. Each of these solos is a colour and a tone of its own."""

import json
import shutil
from collections import Counter, defaultdict

import numpy as np
import pytest
from PIL import Image

from shrike_avqa.annotation.parser import check_graph
from shrike_avqa.annotation.schema import Annotation
from shrike_avqa.annotation.vocabulary import INSTRUMENTS, Vocabulary, class_of
from shrike_avqa.features.video.clip import make_clip
from shrike_avqa.features.video.stored import read_clip
from shrike_avqa.pipeline.data.questions import read_questions
from shrike_avqa.pipeline.synthesis.film import film
from shrike_avqa.pipeline.synthesis.generate import LEAD
from shrike_avqa.record import read_record
from tests.workspaces import default_settings, run, run_stages, set_params, tiny_annotator

COLOURS = {"cello": (255, 0, 0), "flute": (0, 255, 0), "tuba": (0, 0, 255), "drum": (255, 255, 0)}
PERFORMERS = ("a", "b", "c", "d")


def pitch(instrument, performer):
    return 300 + 400 * [*COLOURS].index(instrument) + 80 * PERFORMERS.index(performer[-1])


def write_solo(path, colour, hertz, level=0.1):
    path.parent.mkdir(parents=True, exist_ok=True)
    sound = level * np.sin(2 * np.pi * hertz * np.arange(48000) / 16000).reshape(3, -1)
    sound[1] = 0  # a pause
    film(path, [Image.new("RGB", (64, 64), colour)] * 3, 1, sound, np.random.default_rng(0))


@pytest.fixture(scope="module")
def composed(tmp_path_factory, environment):
    folder = tmp_path_factory.mktemp("composed")
    for name, colour in COLOURS.items():
        for performer in PERFORMERS:
            path = folder / "solos" / name.title() / f"{name} {performer}.mp4"
            write_solo(path, colour, pitch(name, performer))
    write_solo(folder / "solos/Tuba/mute.mp4", "white", 100, level=0)
    (folder / "solos/Tuba/broken.mp4").write_text("no video")
    shutil.copy(folder / "solos/Cello/cello a.mp4", folder / "solos/Cello/0 copy.mp4")
    command = "shrike init w --preset demo --solos solos --demo-videos 40"
    (folder / "said").write_text(run(*command.split(), cwd=folder).said)
    return folder / "w"


@pytest.mark.xdist_group("composed")
def test_the_truth_is_what_the_videos_hold_and_no_performer_is_in_two_splits(composed):
    performers = json.loads((composed / "data/performers.json").read_text())
    assert sorted(map(len, performers.values())) == [4, 4, 8]
    for split, names in performers.items():
        for id in {q.video_id for q in read_questions(composed / f"data/questions/{split}.json")}:
            made = make_clip(composed / f"data/videos/{id}.mp4", default_settings().clip.sampling)
            clip = read_clip(made.clip_bytes)
            truth = read_record(Annotation, composed / f"data/truth/{id}.json")
            for segment, frame, sound in zip(truth.segments, clip.frames, clip.sound, strict=True):
                graph, spectrum = segment.triplets, np.abs(np.fft.rfft(sound)) / 8000
                assert check_graph(graph, Vocabulary(INSTRUMENTS)) == (graph, [])
                levels = {
                    f"{name} {who}": level
                    for name in COLOURS
                    for who in PERFORMERS
                    if (level := spectrum[pitch(name, who)]) > 0.003
                }
                assert levels.keys() <= {*names}
                playing = {class_of(t.object) for t in graph if t.predicate == "play"}
                assert {name[:-2] for name in levels} == playing | {*segment.evidence.unseen}
                check_pairs(graph, frame, {name[:-2]: level for name, level in levels.items()})


def check_pairs(graph, frame, levels):
    columns = {
        name: np.nonzero(np.abs(frame.astype(int) - colour).max(axis=2) < 12)[1]
        for name, colour in COLOURS.items()
    }
    for one, predicate, other in graph:
        if predicate == "hold":
            assert len(columns[class_of(other)]) > 1000
        elif {one, other} <= COLOURS.keys() and predicate == "louder":
            assert levels[one] > levels[other]
        elif {one, other} <= COLOURS.keys() and min(len(columns[one]), len(columns[other])) > 1000:
            assert columns[one].mean() < columns[other].mean()


@pytest.mark.xdist_group("composed")
def test_answers_are_balanced_and_unusable_solos_are_named(composed):
    answers = defaultdict(Counter)
    for row in json.loads((composed / "data/questions/train.json").read_text()):
        answers[row["question_content"]][row["anser"]] += 1
    assert len(answers) >= 26
    for counts in answers.values():
        first, second, *_ = [*sorted(counts.values(), reverse=True), 0]
        assert first <= second + LEAD
    said = (composed.parent / "said").read_text()
    assert "mute.mp4: it is silent" in said
    assert "Left out Tuba/broken.mp4" in said


@pytest.mark.xdist_group("composed")
def test_results_are_labelled_as_composed(composed, tiny_clip, capsys):
    from tests.workspaces import TINY_NETWORK

    changes = {"features.vision": str(tiny_clip), "clip.steps": 4, "clip.segments": 2}
    set_params(composed, changes | tiny_annotator(tiny_clip) | TINY_NETWORK)
    stages = "clip annotate extract encode_questions train_graph train_answer evaluate report"
    run_stages(composed, *stages.split())
    assert "on composed videos" in capsys.readouterr().out
    assert "Composed videos" in (composed / "artifacts/report/index.html").read_text()


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        (["a.mp4"], "in no instrument's folder"),
        (["kazoo/a.mp4"], r"annotate.instruments=[kazoo"),
        (["cello/a.mp4", "cello/b.mp4", "tuba/c.mp4"], "three performers"),
    ],
)
def test_a_folder_that_will_not_do_is_refused_with_the_cause(tmp_path, files, cause):
    for number, name in enumerate(files):
        write_solo(tmp_path / "solos" / name, "red", 300 + number)
    assert cause in run("shrike", "init", "w", "--solos", "solos", cwd=tmp_path, ok=False).said
    assert not (tmp_path / "w/params.yaml").exists()
