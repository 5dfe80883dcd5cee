from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from shrike_avqa.annotation.parser import check_graph, is_empty_scene, parse_reply
from shrike_avqa.annotation.vocabulary import INSTRUMENTS, PREDICATES, Vocabulary, class_of

VOCABULARY = Vocabulary(INSTRUMENTS)
seeded = settings(derandomize=True, deadline=None, database=None)

# Few classes, so that repeats and contradictions are common.
names = st.builds(
    str.__add__,
    st.sampled_from(["violin", "acoustic_guitar", "person", "scene", "kazoo"]),
    st.sampled_from(["", "_1", "_2", "_7"]),
)
lines = st.tuples(names, st.sampled_from(PREDICATES), names).map(" ".join)
replies = st.lists(lines | st.text(max_size=20), max_size=40).map("\n".join)


def parse(text, cut_off=False, cap=12):
    triplets, dropped = parse_reply(text, cut_off, VOCABULARY, cap)
    return [" ".join(triplet) for triplet in triplets], [drop.reason for drop in dropped]


@seeded
@given(replies, st.booleans(), st.integers(1, 12))
def test_any_reply_gives_a_graph_that_passes_the_checks_unchanged(text, cut_off, cap):
    triplets, _ = parse_reply(text, cut_off, VOCABULARY, cap)
    assert len(set(triplets)) == len(triplets) <= cap
    assert not any(map(VOCABULARY.fault, triplets))
    assert check_graph(triplets, VOCABULARY) == (triplets, [])


@seeded
@given(replies)
def test_numbers_appear_only_where_a_class_occurs_twice(text):
    triplets, _ = parse_reply(text, False, VOCABULARY, 64)
    found = {name for subject, _, target in triplets for name in (subject, target)}
    assert found == {
        f"{kind}_{number}" if count > 1 else kind
        for kind, count in Counter(map(class_of, found)).items()
        for number in range(1, count + 1)
    }


@seeded
@given(st.lists(lines, max_size=30))
def test_case_spacing_and_repeats_change_nothing(plain):
    untidy = [f" {line.upper().replace('_', '  ')}.\r" for line in plain]
    assert parse("\n".join(untidy * 2))[0] == parse("\n".join(plain))[0]


@seeded
@given(st.lists(lines, max_size=20), lines, st.integers(1, 40))
def test_a_cut_off_reply_keeps_exactly_its_whole_lines(whole, last, length):
    kept, reasons = parse("\n".join(whole))
    assert parse("\n".join([*whole, last[:length]]), True) == (kept, [*reasons, "cut off"])


@pytest.mark.parametrize(
    "line",
    ["3. person play Acoustic Guitar", "- <person1, play, acoustic-guitar>",
     '["person", "play", "acoustic_guitar_2"],'],
)  # fmt: skip
def test_the_forms_of_an_unconstrained_model_are_read(line):
    assert parse(line) == (["person play acoustic_guitar"], [])


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("I cannot help with that.", "not a triplet"),
        ("person eat violin", "unknown predicate"),
        ("violin not left scene", "unknown subject"),
        ("person play kazoo", "unknown object"),
        ("violin middle cello", "does not join"),
        ("violin louder violin_1", "itself"),
        ("violin left scene\nviolin_1 right scene", "place"),
        ("person hold violin\nperson play violin", "plays and holds"),
        ("violin left cello\nviolin right cello", "left to right"),
        ("violin left cello\ncello left tuba\ntuba left violin", "left to right"),
        ("violin left scene\ncello middle scene\ncello left violin", "left to right"),
        ("violin louder cello\ncello louder violin", "loudness"),
    ],
)
def test_the_last_line_is_dropped_with_its_reason(text, reason):
    *earlier, last = text.split("\n")
    triplets, (drop,) = parse_reply(text, False, VOCABULARY, 12)
    assert [" ".join(triplet) for triplet in triplets] == earlier
    assert drop.line == last
    assert reason in drop.reason


def test_a_fact_stated_from_both_sides_is_no_contradiction():
    assert parse("violin left cello\ncello right violin")[1] == []


def test_the_cap_holds_for_replies_and_not_for_corrections():
    graph = [("person", "play", name) for name in INSTRUMENTS]
    kept, reasons = parse("\n".join(map(" ".join, graph)))
    assert (len(kept), len(reasons)) == (12, 10)
    assert check_graph(graph, VOCABULARY) == (graph, [])


def test_only_none_is_an_empty_scene():
    assert parse(" None.\n") == ([], [])
    assert is_empty_scene(" None.\n")
    assert not any(map(is_empty_scene, ["", "none of it", "none\nperson play violin"]))
