"""Scene graphs as tables: one video's timeline, and a whole set's statistics."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise

from shrike_avqa.annotation.quality import Agreement, unnumbered
from shrike_avqa.annotation.schema import Annotation, Evidence, Segment
from shrike_avqa.annotation.vocabulary import PERSON, SCENE, class_of
from shrike_avqa.features.video.timeline import clock
from shrike_avqa.pipeline.work.display import Table, counted
from shrike_avqa.record import Record

SHOWN = 10


class Suspect(Record):
    """A video that is worth a look."""

    video_id: str
    failed: int  # segments
    dropped: int  # lines
    empty: int  # segments
    changes: int  # of the set of instruments, from one segment to the next

    @property
    def weight(self) -> int:
        """How much is amiss. A failed segment is lost to training, so it weighs the most."""
        return 3 * self.failed + self.dropped + self.empty + self.changes


class Statistics(Record):
    """Counts over a set of annotations. Triplets are counted without their instance numbers."""

    videos: int
    segments: int
    failed: int
    empty: int
    corrected: int
    triplets: int
    by_predicate: dict[str, int]
    by_triplet: dict[str, int]
    failures: dict[str, int]
    dropped: dict[str, int]
    worth_a_look: list[Suspect]


def instruments_in(segment: Segment) -> set[str]:
    """The kinds of instrument that a segment's graph names."""
    names = (name for subject, _, target in segment.triplets for name in (subject, target))
    return set(map(class_of, names)) - {PERSON, SCENE}


def suspect(annotation: Annotation) -> Suspect:
    """What is amiss in the segments that no correction has replaced."""
    own = [segment for segment in annotation.segments if not segment.corrected]
    known = [instruments_in(segment) for segment in own if segment.status == "ok"]
    return Suspect(
        video_id=annotation.video_id,
        failed=len(own) - len(known),
        dropped=sum(len(segment.dropped) for segment in own),
        empty=known.count(set()),
        changes=sum(before != after for before, after in pairwise(known)),
    )


def statistics(annotations: Iterable[Annotation]) -> Statistics:
    """One pass, in which only the counts are kept."""
    totals, predicates, triplets, failures, dropped = (Counter[str]() for _ in range(5))
    suspects = []
    for annotation in annotations:
        suspects.append(suspect(annotation))
        for segment in annotation.segments:
            totals["segments"] += 1
            totals["corrected"] += segment.corrected
            totals["empty"] += segment.status == "ok" and not segment.triplets
            if segment.status == "failed":
                failures[segment.error or "unknown"] += 1
            dropped.update(line.reason for line in segment.dropped)
            predicates.update(triplet.predicate for triplet in segment.triplets)
            triplets.update(map(" ".join, unnumbered(segment.triplets)))
    return Statistics(
        videos=len(suspects),
        segments=totals["segments"],
        failed=failures.total(),
        empty=totals["empty"],
        corrected=totals["corrected"],
        triplets=triplets.total(),
        by_predicate=dict(predicates.most_common()),
        by_triplet=dict(triplets.most_common()),
        failures=dict(failures.most_common()),
        dropped=dict(dropped.most_common()),
        worth_a_look=sorted((s for s in suspects if s.weight), key=lambda s: -s.weight)[:SHOWN],
    )


def statistics_tables(found: Statistics) -> list[Table]:
    """The tables that have any rows."""

    def counts(title: str, label: str, values: dict[str, int]) -> Table:
        rows = [(name, f"{count:,}") for name, count in values.items()]
        return Table(title, (label, "Count"), rows[:SHOWN])

    totals = found.model_dump(
        include={"videos", "segments", "failed", "empty", "corrected", "triplets"}
    )
    looks = [tuple(map(str, dict(video).values())) for video in found.worth_a_look]
    tables = [
        counts("Scene graphs", "What", totals),
        counts("Triplets by predicate", "Predicate", found.by_predicate),
        counts("Commonest triplets", "Triplet", found.by_triplet),
        counts("Failed segments", "Reason", found.failures),
        counts("Dropped lines", "Reason", found.dropped),
        Table(
            "Most worth a look",
            ("Video", "Failed", "Dropped", "Empty", "Instrument changes"),
            looks,
            "`shrike inspect ID` shows one, and `shrike correct ID` corrects it.",
        ),
    ]
    return [table for table in tables if table.rows]


def timeline(annotation: Annotation) -> Table:
    """A row a segment, or for each stretch of seconds in which nothing changes."""
    rows, previous = [], None
    for first, *rest in stretches(annotation.segments):
        graph = "\n".join(map(" ".join, first.triplets)) or "(empty scene)"
        notes = [f"dropped {line.line[:80]!r}: {line.reason}" for line in first.dropped[:SHOWN]]
        notes += remarks(first)
        if first.status == "failed":
            graph, notes = "(failed)", [first.error or "", *notes]
        shown = "(the same)" if graph == previous and len(first.triplets) > 1 else graph
        time = clock(first.second) + (f"–{clock(rest[-1].second)}" if rest else "")
        rows.append((time, shown, "corrected" if first.corrected else "\n".join(notes)))
        previous = graph
    by = annotation.annotator
    note = f"Annotated by {by.title}." if by else "Made elsewhere."
    title = f"{annotation.video_id}: {counted(len(annotation.segments), 'segment')}"
    return Table(title, ("Time", "Scene graph", "Notes"), rows, note, labels=3)


def stretches(segments: Sequence[Segment]) -> list[list[Segment]]:
    """Runs of seconds that follow one another and say the same."""
    runs: list[list[Segment]] = []
    for segment in segments:
        following = segment.model_copy(update={"second": segment.second - 1})
        if not runs or runs[-1][-1] != following:
            runs.append([])
        runs[-1].append(segment)
    return runs


def remarks(segment: Segment) -> list[str]:
    """Its evidence, in words."""
    found = segment.evidence or Evidence()
    unseen = ("something else" if name == "other" else name for name in found.unseen)
    return [
        *(f"{name} is heard and not seen" for name in unseen),
        *(f"{name}: by loudness alone" for name in found.by_loudness),
    ]


def agreement_table(title: str, found: dict[str, Agreement]) -> Table:
    """Precision and recall by predicate."""
    rows = [
        (
            name,
            *(f"{count:,}" for count in counts),
            *(
                "" if share is None else f"{share:.1f}"
                for share in (counts.precision, counts.recall)
            ),
        )
        for name, counts in found.items()
    ]
    header = ("Predicate", "Right", "Annotated", "Reference", "Precision", "Recall")
    return Table(title, header, rows, "`a right b` is counted as `b left a`.")
