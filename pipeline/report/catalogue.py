"""Every video as the browser lists it, and its graphs as its page shows them."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from shrike_avqa.annotation.parser import Dropped
from shrike_avqa.annotation.schema import Annotation, Segment
from shrike_avqa.annotation.vocabulary import PERSON, SCENE, class_of
from shrike_avqa.features.video.timeline import clock
from shrike_avqa.pipeline.data.graphs import Graphs
from shrike_avqa.pipeline.data.manifest import ClipEntry, Rejected, clip_path, read_manifest
from shrike_avqa.pipeline.data.videos import ids_in, read_rejected, video_id
from shrike_avqa.pipeline.report.media import Footage
from shrike_avqa.pipeline.report.pages import write_data
from shrike_avqa.pipeline.scoring.graphs import remarks, stretches, suspect
from shrike_avqa.pipeline.workspace.paths import Workspace

VIDEOS_A_FILE = 100  # One file would be slow to open, and one a video slow for DVC to store.

# What the browser filters by, in the order in which it offers them.
STATUSES = {
    "clean": "no faults",
    "failed": "failed segments",
    "dropped": "dropped lines",
    "empty": "empty scenes",
    "corrected": "corrected",
    "silent": "no sound",
    "bare": "not annotated",
}


@dataclass
class Listed:
    """One row of the browser."""

    id: str
    source: str | None
    length: str | None
    instruments: dict[str, list[str]]  # each with the predicates of the triplets that name it
    statuses: list[str]  # keys of STATUSES
    doubt: int  # `Suspect.weight`
    graphs: tuple[int, int]  # the file that holds its segments, and their place in it
    poster: str | None = None  # only the videos whose media are in the report have one


@dataclass(frozen=True)
class Shown:
    """One segment on a video's page."""

    time: str
    moment: int | None  # its place among the video's frames and sounds
    remarks: list[str]
    triplets: list[str]
    reply: str | None
    cut_off: bool
    error: str | None  # None unless it failed
    corrected: bool
    dropped: list[Dropped]


class VideoIndex:
    """With imported features there may be no clips, or clips of only some videos."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.clips: dict[str, ClipEntry] = {}
        self.rejected: list[Rejected] = []
        if workspace.artifact("clips", "manifest.json").exists():
            manifest = read_manifest(workspace)
            self.clips, self.rejected = manifest.videos, [*manifest.rejected]
        told = {video_id(Path(file.source)) for file in self.rejected}
        reasons = read_rejected(workspace.artifact("features")).items()
        self.rejected += [Rejected(source=id, reason=why) for id, why in reasons if id not in told]
        self.ids = sorted({*self.clips, *ids_in(workspace.artifact("features"), ".safetensors")})

    def footage(self, id: str) -> Footage | None:
        """A video's clip, if it has one."""
        entry = self.clips.get(id)
        return Footage(entry, clip_path(self._workspace, id)) if entry else None


class Catalogue:
    """Reads each annotation once, and holds no more of them than go into one file."""

    def __init__(self, graphs: Graphs, index: VideoIndex) -> None:
        self._graphs, self._index = graphs, index
        self.videos: list[Listed] = []

    def write_graphs(self, folder: Path) -> Iterator[Annotation]:
        """Fill `videos` and write data/graphs, yielding each annotation for others to count."""
        ids = self._index.ids
        for file, first in enumerate(range(0, len(ids), VIDEOS_A_FILE)):
            pages = []
            for place, id in enumerate(ids[first : first + VIDEOS_A_FILE]):
                annotation = self._graphs.read(id) if id in self._graphs else None
                self.videos.append(self._listed(id, annotation, (file, place)))
                pages.append(_page(annotation, self._index.clips.get(id)) if annotation else [])
                if annotation:
                    yield annotation
            write_data(folder, f"graphs/{file}", pages)

    def _listed(self, id: str, annotation: Annotation | None, graphs: tuple[int, int]) -> Listed:
        clip, segments = self._index.clips.get(id), annotation.segments if annotation else []
        amiss = suspect(annotation) if annotation else None
        holds = {
            "clean": amiss and not (amiss.failed or amiss.dropped),
            "failed": amiss and amiss.failed,
            "dropped": amiss and amiss.dropped,
            "empty": amiss and amiss.empty,
            "corrected": any(segment.corrected for segment in segments),
            "silent": clip and not clip.has_sound,
            "bare": not annotation,
        }
        return Listed(
            id=id,
            source=clip.source if clip else None,
            length=clock(clip.source_seconds) if clip else None,
            instruments=_instruments(segments),
            statuses=[status for status in STATUSES if holds[status]],
            doubt=amiss.weight if amiss else 0,
            graphs=graphs,
        )


def _instruments(segments: list[Segment]) -> dict[str, list[str]]:
    predicates: defaultdict[str, set[str]] = defaultdict(set)
    for subject, predicate, target in {t for segment in segments for t in segment.triplets}:
        for name in {class_of(subject), class_of(target)} - {PERSON, SCENE}:
            predicates[name].add(predicate)
    return {name: sorted(predicates[name]) for name in sorted(predicates)}


def _page(annotation: Annotation, clip: ClipEntry | None) -> list[Shown]:
    """The clip's segments, which have frames, and any other second in which the graph changes."""
    pictured = {clip.seconds[step]: n for n, step in enumerate(clip.segments)} if clip else {}
    changes = {stretch[0].second for stretch in stretches(annotation.segments)}
    kept = (s for s in annotation.segments if s.second in pictured or s.second in changes)
    return [_shown(segment, pictured.get(segment.second)) for segment in kept]


def _shown(segment: Segment, moment: int | None) -> Shown:
    return Shown(
        moment=moment,
        remarks=remarks(segment),
        time=clock(segment.second),
        triplets=[" ".join(triplet) for triplet in segment.triplets],
        reply=segment.reply,
        cut_off=segment.cut_off,
        error=(segment.error or "unknown") if segment.status == "failed" else None,
        corrected=segment.corrected,
        dropped=segment.dropped,
    )
