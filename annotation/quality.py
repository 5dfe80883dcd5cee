"""How well one set of scene graphs meets another."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from shrike_avqa.annotation.schema import Annotation
from shrike_avqa.annotation.vocabulary import PREDICATES, SCENE, Triplet, class_of


class Agreement(NamedTuple):
    """Counts of triplets. Precision and recall are in percent, and None with nothing to count."""

    right: int
    made: int
    wanted: int

    @property
    def precision(self) -> float | None:
        return 100 * self.right / self.made if self.made else None

    @property
    def recall(self) -> float | None:
        return 100 * self.right / self.wanted if self.wanted else None


def unnumbered(triplets: Iterable[Triplet]) -> list[Triplet]:
    """Without exact repeats, and then without instance numbers: what repeats now is a count."""
    return [Triplet(class_of(s), p, class_of(o)) for s, p, o in dict.fromkeys(triplets)]


def _facts(triplets: Iterable[Triplet]) -> Counter[Triplet]:
    """`a right b` says what `b left a` does, and is counted as that."""
    return Counter(
        unnumbered(
            Triplet(t.object, "left", t.subject)
            if t.predicate == "right" and t.object != SCENE
            else t
            for t in triplets
        )
    )


def agreement(pairs: Iterable[tuple[Annotation, Annotation]]) -> dict[str, Agreement]:
    """Per predicate and over `all`, for pairs of an annotation and its reference.

    Only the segments that the reference knows count. Where the annotator failed, it missed all.
    """
    tallies: list[Counter[str]] = [Counter(), Counter(), Counter()]
    for annotation, reference in pairs:
        graphs = {segment.second: segment.triplets for segment in annotation.segments}
        for segment in reference.segments:
            if segment.status == "ok":
                made, wanted = _facts(graphs[segment.second]), _facts(segment.triplets)
                for tally, facts in zip(tallies, (made & wanted, made, wanted), strict=True):
                    tally.update(name for t in facts.elements() for name in (t.predicate, "all"))
    return {name: Agreement(*(tally[name] for tally in tallies)) for name in (*PREDICATES, "all")}
