"""Where everything in a workspace is."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.workspace.settings import Settings, load_settings, read_yaml

COMMAND = "shrike run "  # how each of our stages begins in dvc.yaml
COPIES = ((".dvc", "tmp", "exps"), ("studies", "workspace"))  # where experiments run


class Stage(NamedTuple):
    """What dvc.yaml says of a stage."""

    params: list[str]  # of params.yaml
    outputs: list[str]
    added: list[str]  # files that the user has made it depend on


@dataclass(frozen=True)
class Workspace:
    """A folder with dvc.yaml and params.yaml. dvc.yaml names the same paths."""

    root: Path
    settings: Settings

    @classmethod
    def open(cls, start: Path | None = None) -> "Workspace":
        """The workspace that holds `start`, by default the current folder."""
        root = find_root(start or Path.cwd())
        if root is None:
            raise InputError(
                f"{start or Path.cwd()} is in no workspace (a folder with a params.yaml). "
                "Go to one, or make one with `shrike init DIR --preset laptop`."
            )
        return cls(root, load_settings(root / "params.yaml"))

    @cached_property
    def stages(self) -> dict[str, Stage]:
        """Our stages, in order. Users may have added their own."""
        stages = {}
        for name, entry in read_yaml(self.root / "dvc.yaml", "dvc.yaml")["stages"].items():
            if f"{COMMAND}{name}" in str(entry.get("cmd")):
                deps, params = entry.get("deps", ()), entry.get("params", ())
                listed = [*entry.get("outs", ()), *entry.get("metrics", ())]
                outputs = [*map(entry_name, listed)]
                added = [path for files in params if isinstance(files, dict) for path in files]
                added += [dep for dep in deps if not dep.startswith(("artifacts/", "corrections"))]
                ours = [key for key in params if isinstance(key, str)]
                stages[name] = Stage(ours, outputs, added)
        return stages

    @cached_property
    def home(self) -> Path:
        """Where relative paths in the settings start.

        An experiment runs in a copy that lacks whatever is not in git, and reads the original's.
        """
        for folder in self.root.parents:
            if self.root.relative_to(folder).parts[:3] in COPIES and _is_workspace(folder):
                return folder
        return self.root

    @property
    def videos(self) -> Path:
        return self.home / self.settings.data.videos

    @property
    def question_files(self) -> Path:
        return self.home / self.settings.data.questions

    @property
    def imported_features(self) -> Path:
        return self.home / self.settings.data.features

    @property
    def corrections(self) -> Path:
        return self.home / "corrections"

    @property
    def code_folders(self) -> list[Path]:
        """Where a user's own network is looked for, before the installed packages."""
        return [self.root, self.home]

    def came_with(self, folder: Path) -> bool:
        """Whether it lies in a model's `folder`, so that its settings are not the user's word."""
        return self.root.is_relative_to(folder.resolve())

    def private(self, *parts: str) -> Path:
        """A place for a file that is of this machine alone, and in neither git nor DVC."""
        path = self.root.joinpath(".shrike", *parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def artifact(self, *parts: str) -> Path:
        """A path under artifacts/, which may not exist yet."""
        return self.root.joinpath("artifacts", *parts)

    def made(self, stage: str, *parts: str) -> Path:
        """A path under artifacts/ that `stage` must have made."""
        path = self.artifact(*parts)
        if not path.exists():
            raise InputError(f"{path} does not exist yet. Run `dvc repro {stage}` or `dvc pull`.")
        return path


def entry_name(entry: str | dict[str, object]) -> str:
    """An entry of a stage's list in dvc.yaml is a name, or a name with its options."""
    return entry if isinstance(entry, str) else next(iter(entry))


def find_root(start: Path) -> Path | None:
    """The nearest workspace at or above `start`."""
    start = start.resolve()
    return next(filter(_is_workspace, (start, *start.parents)), None)


def _is_workspace(folder: Path) -> bool:
    """Any DVC project has these two files, so one of its stages must also be ours."""
    has_files = all((folder / name).is_file() for name in ("dvc.yaml", "params.yaml"))
    return has_files and COMMAND.encode() in (folder / "dvc.yaml").read_bytes()


def missing_data(workspace: Workspace, problem: str) -> InputError:
    """`problem`, followed by where the files go and where MUSIC-AVQA is published."""
    data = workspace.settings.data
    names = ", ".join(name for name in (data.train, data.val, *data.tests.values()) if name)
    return InputError(
        f"{problem}\n\n"
        f"  Videos go in          {workspace.videos}\n"
        f"  Question files go in  {workspace.question_files}\n"
        f"                        named {names} (.json, .jsonl, .csv or .xlsx),\n"
        "                        or one file of any name, which is then split by video.\n"
        "  To use other places, set data.videos and data.questions in params.yaml.\n\n"
        "MUSIC-AVQA is published at https://github.com/GeWu-Lab/MUSIC-AVQA: its README links to "
        "the real and synthetic videos, and the question files are in data/json_update.\n"
        "To try the pipeline with no data, run `shrike init demo --preset demo`, or `make demo`."
    )
