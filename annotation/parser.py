"""Turn a model's raw reply, or a person's correction, into a consistent scene graph."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from graphlib import CycleError, TopologicalSorter

from shrike_avqa.annotation.vocabulary import (
    NOTHING,
    PLACES,
    PREDICATES,
    SCENE,
    Triplet,
    Vocabulary,
    class_of,
    normal_name,
    number_of,
    words_of,
)
from shrike_avqa.record import Record

_LIST_NUMBER = re.compile(r"^\s*\d+[.)]")


class Dropped(Record):
    """A line that was left out of the graph, and why."""

    line: str
    reason: str


def is_empty_scene(text: str) -> bool:
    """Whether the reply says that there is nothing to describe."""
    return words_of(text) == [NOTHING]


def parse_reply(
    text: str, cut_off: bool, vocabulary: Vocabulary, max_triplets: int | None
) -> tuple[list[Triplet], list[Dropped]]:
    """The graph in a reply of one triplet a line, and the lines that it leaves out.

    Takes any text. Case, spacing, punctuation and list numbers do not matter, and repeats go
    without a record. Of two lines that contradict each other the earlier one stays.
    """
    if is_empty_scene(text):
        return [], []
    # The end of a cut-off reply can look whole: `violin` may have been going to be `violin_2`.
    whole, _, unfinished = text.rpartition("\n") if cut_off else (text, "", "")
    lines = [line.strip() for line in whole.splitlines() if words_of(line)]
    triplets, dropped = _check(((line, _split(line)) for line in lines), vocabulary, max_triplets)
    if unfinished.strip():
        dropped.append(Dropped(line=unfinished.strip(), reason="cut off"))
    return triplets, dropped


def check_graph(
    triplets: Iterable[Sequence[str]], vocabulary: Vocabulary
) -> tuple[list[Triplet], list[Dropped]]:
    """The checks of `parse_reply`, with no cap, for triplets that are already in three parts."""
    return _check(((" ".join(parts), parts) for parts in triplets), vocabulary, None)


def _split(line: str) -> Sequence[str]:
    """A line's subject, predicate and object. The predicate parts them, as names hold spaces."""
    bare = _LIST_NUMBER.sub("", line)
    words = words_of(bare)
    for at, word in enumerate(words):
        if word in PREDICATES:
            return "_".join(words[:at]), word, "_".join(words[at + 1 :])
    return bare.split()


def _check(
    lines: Iterable[tuple[str, Sequence[str]]], vocabulary: Vocabulary, cap: int | None
) -> tuple[list[Triplet], list[Dropped]]:
    kept: list[Triplet] = []
    dropped: list[Dropped] = []
    for line, parts in lines:
        names = [normal_name(part) for part in parts]
        if len(names) != 3 or not all(names):
            dropped.append(Dropped(line=line, reason="not a triplet"))
            continue
        triplet = Triplet(_numbered(names[0]), names[1], _numbered(names[2]))
        if triplet in kept:
            continue
        reason = vocabulary.fault(triplet) or _contradiction([*kept, triplet])
        if reason is None and len(kept) == cap:
            reason = "more triplets than max_triplets"
        if reason is None:
            kept.append(triplet)
        else:
            dropped.append(Dropped(line=line, reason=reason))
    return _renumbered(kept), dropped


def _numbered(name: str) -> str:
    """One spelling for each instance, so that `violin` and `violin_1` compare equal."""
    kind = class_of(name)
    return SCENE if kind == SCENE else f"{kind}_{number_of(name)}"


def _contradiction(graph: Sequence[Triplet]) -> str | None:
    """Why these distinct triplets cannot all be true, or None."""
    places = [(t.subject, PLACES.index(t.predicate)) for t in graph if t.object == SCENE]
    if len(dict(places)) < len(places):
        return "contradicts the instrument's place"
    # Section 6.1: to hold an instrument is to make no sound with it.
    if any(t.predicate == "hold" and t._replace(predicate="play") in graph for t in graph):
        return "both plays and holds"
    pairs = [t for t in graph if t.object != SCENE]
    left_of = [
        *((t.subject, t.object) for t in pairs if t.predicate == "left"),
        *((t.object, t.subject) for t in pairs if t.predicate == "right"),
        *((one, other) for one, here in places for other, there in places if here < there),
    ]
    if _has_cycle(left_of):
        return "contradicts the order from left to right"
    if _has_cycle((t.subject, t.object) for t in pairs if t.predicate == "louder"):
        return "contradicts the order of loudness"
    return None


def _has_cycle(edges: Iterable[tuple[str, str]]) -> bool:
    order: TopologicalSorter[str] = TopologicalSorter()
    for edge in edges:
        order.add(*edge)
    try:
        order.prepare()
    except CycleError:
        return True
    return False


def _renumbered(graph: Sequence[Triplet]) -> list[Triplet]:
    """Each class's instances counted from 1 in their old order; a lone one loses its number."""
    instances: defaultdict[str, set[str]] = defaultdict(set)
    for subject, _, target in graph:
        instances[class_of(subject)].add(subject)
        instances[class_of(target)].add(target)
    new = {
        name: f"{kind}_{number}" if len(names) > 1 else kind
        for kind, names in instances.items()
        for number, name in enumerate(sorted(names, key=number_of), start=1)
    }
    return [Triplet(new[subject], predicate, new[target]) for subject, predicate, target in graph]
