"""Scene graphs as Chromium draws them."""

from itertools import combinations, permutations
from random import Random

import pytest

from shrike_avqa.annotation.vocabulary import INSTRUMENTS, PLACES
from shrike_avqa.pipeline.report.pages import write_page

pytestmark = pytest.mark.system

DRAW = """triplets => {
  const graph = drawGraph(triplets, true);
  document.querySelector("main").replaceChildren(graph);
  const box = (part) => part.getBoundingClientRect().toJSON();
  return [box(graph), [...graph.querySelectorAll("text")].map(box)];
}"""


@pytest.fixture
def easel(tab, tmp_path):
    write_page(tmp_path / "easel.html", "answers.html", cases=[], reels=[], origin=None)
    tab.goto((tmp_path / "easel.html").as_uri())
    return tab


def random_graph(random, size):
    names = random.sample(INSTRUMENTS, random.randint(1 + size // 6, 6))
    people = [f"person_{number}" for number in range(1, len(names) + 1)]
    allowed = [
        (who, verb, name)
        for who, name in zip(people, names, strict=True)
        for verb in ("play", "hold")
    ]
    allowed += [(name, place, "scene") for name in names for place in PLACES]
    allowed += [(a, how, b) for a, b in permutations(names, 2) for how in ("left", "louder")]
    return [(triplet, 1) for triplet in random.sample(allowed, min(size, len(allowed)))]


def overlap(a, b):
    across = a["left"] < b["right"] and b["left"] < a["right"]
    return across and a["top"] < b["bottom"] and b["top"] < a["bottom"]


def test_no_word_is_hidden_in_graphs_of_up_to_twelve_triplets(easel):
    random = Random(0)
    for size in [*range(1, 13)] * 15:
        graph = random_graph(random, size)
        frame, words = easel.evaluate(DRAW, graph)
        nodes = {name for (subject, _, target), _ in graph for name in (subject, target)}
        assert len(words) == len(nodes) + len(graph)
        assert not any(overlap(*pair) for pair in combinations(words, 2)), graph
        for word in words:
            assert frame["left"] <= word["left"] and word["right"] <= frame["right"], graph
            assert frame["top"] <= word["top"] and word["bottom"] <= frame["bottom"], graph


def test_predictions_may_repeat_and_need_not_make_sense(easel):
    graph = [
        (("person", "play", "violin"), 0.2),
        (("person", "play", "violin"), 0),
        (("violin", "left", "violin"), 0),
        (("scene", "hold", "person"), 0.1),
        (("scene", "middle", "scene"), 0),
    ]
    _, words = easel.evaluate(DRAW, graph)
    assert not any(overlap(*pair) for pair in combinations(words, 2))
    assert easel.locator(".label.lit").all_text_contents() == ["play ×2", "hold"]
    assert easel.locator(".label.unlit").all_text_contents() == ["left", "middle"]
    assert easel.locator(".node.instrument").all_text_contents() == ["violin", "violin"]
