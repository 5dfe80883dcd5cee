import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shrike_avqa.annotation.backends.registry import describe
from shrike_avqa.annotation.corrections import Correction, apply_correction, correction_text
from shrike_avqa.annotation.quality import Agreement, agreement
from shrike_avqa.annotation.schema import (
    Annotation,
    RawReply,
    annotation_text,
    json_schema,
    read_segment,
)
from shrike_avqa.errors import InputError
from tests.workspaces import default_settings

SETTINGS = default_settings().annotate
PUBLISHED = json.loads((Path(__file__).parents[2] / "docs/annotation.schema.json").read_text())


def annotation(*replies):
    segments = [
        read_segment(6 * n, RawReply(reply=text), SETTINGS) for n, text in enumerate(replies)
    ]
    return Annotation(video_id="00003491", annotator=describe(SETTINGS), segments=segments)


def corrected(original, *segments):
    return apply_correction(
        original, Correction(segments=segments), SETTINGS.vocabulary, "fix.json"
    )


def test_the_published_schema_is_current():
    """To renew it: python -m shrike_avqa.annotation.schema > docs/annotation.schema.json"""
    assert json_schema() == PUBLISHED


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(
        st.none() | st.text() | st.just('cello left scene\n"]}\nperson play cello'), min_size=1
    )
)
def test_any_replies_are_stored_as_valid_json_that_reads_back(replies):
    original = annotation(*replies)
    stored = json.loads(annotation_text(original))
    jsonschema.validate(stored, PUBLISHED)
    assert Annotation.model_validate(stored) == original


def test_each_triplet_has_a_line():
    lines = annotation_text(annotation("person play cello\ncello left scene")).splitlines()
    assert lines[-5:-3] == [
        '      ["person", "play", "cello"],',
        '      ["cello", "left", "scene"]',
    ]


def test_rubbish_and_silence_have_failed_but_an_empty_scene_has_not():
    segments = annotation("none", "I cannot help with that.", "", None).segments
    assert [segment.status for segment in segments] == ["ok", "failed", "failed", "failed"]


def test_a_correction_replaces_only_its_segments_and_is_normalised():
    original = annotation("cello left scene", None, "tuba left scene")
    fixed = corrected(original, {"second": 6, "triplets": [[" Acoustic Guitar ", "LEFT", "scene"]]})
    assert fixed.segments[1].triplets == [("acoustic_guitar", "left", "scene")]
    assert (fixed.segments[1].status, fixed.segments[1].corrected) == ("ok", True)
    assert fixed.segments[::2] == original.segments[::2]


@pytest.mark.parametrize("write", [correction_text, annotation_text])
def test_an_unedited_correction_never_makes_a_failure_an_empty_scene(write):
    original = annotation("cello left scene", None)
    fixed = corrected(original, *Correction.model_validate_json(write(original)).segments)
    assert [(s.status, s.triplets) for s in fixed.segments] == [
        (s.status, s.triplets) for s in original.segments
    ]


@pytest.mark.parametrize(
    ("segments", "cause"),
    [
        ([{"second": 1, "triplets": []}], "second 1: that is no segment.*0"),
        ([{"second": 0, "triplets": []}] * 2, "twice"),
        ([{"second": 0, "triplets": [["kazoo", "left", "scene"]]}], "kazoo.*unknown subject"),
        ([{"second": 0, "triplets": [["cello", "left"]]}], "not a triplet"),
    ],
)
def test_a_faulty_correction_is_named(segments, cause):
    with pytest.raises(InputError, match=f"fix.json, .*{cause}"):
        corrected(annotation("none"), *segments)


def test_agreement_by_predicate():
    made = annotation(
        "violin_1 left scene\nviolin_2 left scene\ntuba right violin_1", None, "tuba left scene"
    )
    truth = annotation("violin left scene\nviolin left tuba", "person play tuba", None)
    found = agreement([(made, truth)])
    assert found["left"] == Agreement(right=2, made=3, wanted=2)
    assert (found["play"].precision, found["play"].recall) == (None, 0)
    assert found["all"] == Agreement(2, 3, 3)
