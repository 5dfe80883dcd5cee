"""A workspace's scene graphs: the annotations, and the corrections that are laid over them."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from shrike_avqa.annotation.corrections import (
    Correction,
    apply_correction,
    blank_annotation,
    correction_text,
)
from shrike_avqa.annotation.schema import Annotation
from shrike_avqa.errors import InputError
from shrike_avqa.features.video.timeline import segment_steps
from shrike_avqa.pipeline.data.videos import Ids, ids_in, loose_id, read_rejected, video_id
from shrike_avqa.pipeline.work.display import counted
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import read_record


class Graphs:
    """Reads one video at a time."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._annotated = set(ids_in(workspace.artifact("annotations"), ".json"))
        # Imported features may have no annotation, and still take graphs that were made elsewhere.
        features = workspace.artifact("features")
        self.ids = Ids(
            {*self._annotated, *ids_in(features, ".safetensors")}, read_rejected(features)
        )
        self.corrections, self.strays = self.match(workspace.corrections)

    def match(self, folder: Path) -> tuple[dict[str, Path], list[Path]]:
        """The JSON files of a folder that a person keeps, by id, and those of no video here."""
        files: dict[str, Path] = {}
        strays = []
        for path in sorted(folder.glob("[!.]*.[jJ][sS][oO][nN]")):
            if (id := self.ids.find(video_id(path))) is None:
                strays.append(path)
            elif (twin := files.setdefault(id, path)) != path:
                raise InputError(f"{twin} and {path} are both of video {id}. Keep one.")
        return files, strays

    def __iter__(self) -> Iterator[Annotation]:
        """Every video that has graphs, corrected."""
        return map(self.read, sorted({*self._annotated, *self.corrections}))

    def __contains__(self, id: str) -> bool:
        return id in self._annotated or id in self.corrections

    def find(self, typed: str) -> str:
        """The id that a user means."""
        hint = "`shrike inspect` lists some" if self._annotated else "run `dvc repro annotate`"
        return self.ids.require(typed, "the annotations", f"; {hint}")

    def read(self, id: str) -> Annotation:
        """A video's graphs as training sees them."""
        annotation = self.uncorrected(id)
        return self.lay(self.corrections[id], annotation) if id in self.corrections else annotation

    def uncorrected(self, id: str) -> Annotation:
        """What the annotator made of a video."""
        if id in self._annotated:
            return read_record(Annotation, self._workspace.artifact("annotations", f"{id}.json"))
        from shrike_avqa.features.stored import read_header

        steps = read_header(self._workspace.artifact("features", f"{id}.safetensors"))[1]["visual"]
        return blank_annotation(id, segment_steps(steps[0], self._workspace.settings.clip.segments))

    def lay(self, path: Path, annotation: Annotation) -> Annotation:
        """`annotation` with the correction in `path`, checked, laid over it."""
        correction = read_record(Correction, path)
        named = correction.video_id
        if named is not None and loose_id(str(named)) != loose_id(annotation.video_id):
            raise InputError(f"{path} says it is of video {named}, not of {annotation.video_id}.")
        vocabulary = self._workspace.settings.annotate.vocabulary
        return apply_correction(annotation, correction, vocabulary, str(path))

    def beside_reference(self, id: str, path: Path) -> tuple[Annotation, Annotation]:
        """The annotator's own graphs, and those in `path` alone."""
        annotation = self.uncorrected(id)
        blank = blank_annotation(id, [segment.second for segment in annotation.segments])
        return annotation, self.lay(path, blank)


def start_or_check(workspace: Workspace, typed: str) -> str:
    """Write the annotator's graphs for editing, or check the correction; and say which."""
    graphs = Graphs(workspace)
    id = graphs.find(typed)
    annotation = graphs.read(id)
    if id in graphs.corrections:
        segments = counted(sum(segment.corrected for segment in annotation.segments), "segment")
        return f"{graphs.corrections[id]} is valid, and sets {segments}."
    path = workspace.corrections / f"{id}.json"
    path.parent.mkdir(exist_ok=True)
    path.write_text(correction_text(annotation), encoding="utf-8")
    return (
        f"Wrote {path}. Edit its triplets, and delete any segment that should go on following "
        "the annotator. Run this command again to check it."
    )


def bring_in(workspace: Workspace, source: Path, typed: str | None, replace: bool) -> str:
    """Copy graphs made elsewhere into corrections/: all of them, or none if any has a fault."""
    graphs = Graphs(workspace)
    strays: list[Path] = []
    if source.is_dir():
        files, strays = graphs.match(source)
        files = {id: path for id, path in files.items() if not typed or id == graphs.find(typed)}
    else:
        files = {graphs.find(typed or video_id(source)): source}
    if not files:
        raise InputError(f"{source} has no <id>.json for {typed or 'any video that is here'}.")

    for id, path in files.items():
        graphs.lay(path, graphs.uncorrected(id))
        there = graphs.corrections.get(id)
        if there and not replace and there.read_bytes() != path.read_bytes():
            raise InputError(
                f"{there} exists and differs. Nothing was copied; --replace replaces it."
            )
    workspace.corrections.mkdir(exist_ok=True)
    for id, path in files.items():
        target = graphs.corrections.get(id, workspace.corrections / f"{id}.json")
        if target.resolve() != path.resolve():
            shutil.copyfile(path, target)
    done = f"Brought in the graphs of {counted(len(files), 'video')}."
    if strays:
        done += (
            f" Left out {counted(len(strays), 'file')} for no video here, such as {strays[0].name}."
        )
    return done
