"""The Annotations page, with its browser, and the page that shows any one video."""

from collections import Counter
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from shrike_avqa.pipeline.data.graphs import Graphs
from shrike_avqa.pipeline.data.splits import seeded_order
from shrike_avqa.pipeline.data.videos import Origin
from shrike_avqa.pipeline.report.catalogue import STATUSES, Catalogue, Listed, VideoIndex
from shrike_avqa.pipeline.report.media import moments, poster
from shrike_avqa.pipeline.report.pages import write_data, write_page
from shrike_avqa.pipeline.scoring.graphs import statistics
from shrike_avqa.pipeline.work.display import Table
from shrike_avqa.pipeline.work.pool import usable_cores

PICTURED = 120  # videos with frames and sound, at about 0.6 MB each
DOUBTFUL = 40  # of them are the videos with most amiss


def write_annotations(
    graphs: Graphs, index: VideoIndex, linked: Iterable[str], origin: Origin | None, folder: Path
) -> None:
    """Write annotations.html, video.html and data/. Videos in `linked` get media first."""
    catalogue = Catalogue(graphs, index)
    found = statistics(catalogue.write_graphs(folder))
    videos = catalogue.videos
    pictured = choose_pictured([video for video in videos if video.id in index.clips], linked)

    def write_media(video: Listed) -> None:
        footage = index.footage(video.id)
        assert footage
        write_data(folder, "media/{}-{}".format(*video.graphs), moments(footage, footage))
        video.poster = poster(footage)

    with ThreadPoolExecutor(usable_cores()) as threads:
        list(threads.map(write_media, pictured))
    write_data(folder, "videos", videos)

    rejected = [(file.source, file.reason) for file in index.rejected]
    faults = [
        Table("Rejected files", ("File", "Reason"), rejected, labels=2),
        _reasons("Failed segments", found.failures),
        _reasons("Dropped lines", found.dropped),
    ]
    shared = {"origin": origin, "statuses": STATUSES, "pictured": len(pictured)}
    write_page(folder / "video.html", "video.html", **shared)
    write_page(
        folder / "annotations.html",
        "annotations.html",
        **shared,
        found=found,
        videos=len(videos),
        rejected=len(rejected),
        by_instrument=dict(Counter(name for v in videos for name in v.instruments).most_common()),
        by_status=Counter(status for video in videos for status in video.statuses),
        faults=[table for table in faults if table.rows],
    )


def choose_pictured(videos: Sequence[Listed], linked: Iterable[str]) -> list[Listed]:
    """Those that the report links to, those that most need a look, and then a random sample."""
    by_id = {video.id: video for video in videos}
    doubtful = sorted((video for video in videos if video.doubt), key=lambda video: -video.doubt)
    wanted = [*linked, *(video.id for video in doubtful[:DOUBTFUL]), *seeded_order(set(by_id))]
    return [by_id[id] for id in dict.fromkeys(wanted) if id in by_id][:PICTURED]


def _reasons(title: str, counts: dict[str, int]) -> Table:
    return Table(title, ("Reason", "Count"), [(why, f"{n:,}") for why, n in counts.items()])
