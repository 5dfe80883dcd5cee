import llguidance
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from llguidance.gbnf_to_lark import gbnf_to_lark

from shrike_avqa.annotation.grammar import one_of, scene_graph_grammar
from shrike_avqa.annotation.vocabulary import PREDICATES, Triplet, Vocabulary

VOCABULARY = Vocabulary(("violin", "acoustic_guitar", "cajón"))
GRAMMAR = scene_graph_grammar(VOCABULARY, 3)
seeded = settings(derandomize=True, deadline=None, database=None)
inside = st.from_regex(GRAMMAR.regex, fullmatch=True)


def engine_accepts(source: str, text: str) -> bool:
    matcher = llguidance.LLMatcher(llguidance.LLTokenizer("byte"), source, log_level=0)
    assert not matcher.is_error(), matcher.get_error()
    return matcher.consume_tokens(list(text.encode())) and matcher.is_accepting()


@seeded
@given(inside)
def test_every_reply_has_allowed_shapes_and_fits_the_token_budget(text):
    assert len(text.encode()) < GRAMMAR.max_tokens
    lines = [] if text == "none" else text.splitlines()
    assert len(lines) <= 3
    for line in lines:
        assert VOCABULARY.fault(Triplet(*line.split())) in (None, "relates an instrument to itself")


def test_a_line_is_in_the_grammar_exactly_when_the_vocabulary_allows_it():
    for subject in (*VOCABULARY.objects, "kazoo"):
        for predicate in (*PREDICATES, "eat"):
            for target in ("violin_2", "cajón_9", "person_2", "scene", "kazoo"):
                triplet = Triplet(subject, predicate, target)
                allowed = VOCABULARY.fault(triplet) is None
                assert GRAMMAR.accepts(" ".join(triplet)) == allowed, triplet


@seeded
@given(inside, st.integers(0, 100), st.sampled_from(["", "\n", "_1", "\nviolin left scene"]))
def test_both_notations_mean_the_same_to_an_engine(text, cut, ending):
    for candidate in (text + ending, text[:cut] + ending):
        expected = GRAMMAR.accepts(candidate)
        regex = llguidance.LLMatcher.grammar_from_regex(GRAMMAR.regex)
        assert engine_accepts(regex, candidate) == expected
        assert engine_accepts(gbnf_to_lark(GRAMMAR.gbnf), candidate) == expected


@pytest.mark.parametrize("cap", [1, 2, 12])
def test_the_count_is_bounded(cap):
    grammar = scene_graph_grammar(VOCABULARY, cap)
    assert grammar.accepts("violin left scene\n" * cap)
    assert not grammar.accepts("violin left scene\n" * (cap + 1))


def test_answers_are_taken_literally():
    answers = ["a.b", "(c|d)", 'say "e"', "f\\g+"]
    grammar = one_of(answers)
    assert all(map(grammar.accepts, answers))
    assert not any(map(grammar.accepts, ["axb", "c", ""]))
