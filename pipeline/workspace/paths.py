"""Where everything in a workspace is."""

from dataclasses import dataclass
from pathlib import Path

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.settings import Settings, load_settings
from shrike_avqa.pipeline.workspace.template import INSTALLED, PACKAGES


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
        link_code(root)
        return cls(root, load_settings(root / "params.yaml"))

    @property
    def videos(self) -> Path:
        return self.root / self.settings.data.videos

    @property
    def question_files(self) -> Path:
        return self.root / self.settings.data.questions

    @property
    def imported_features(self) -> Path:
        return self.root / self.settings.data.features

    @property
    def corrections(self) -> Path:
        return self.root / "corrections"

    @property
    def private(self) -> Path:
        """What is of this machine alone, and in neither git nor DVC."""
        return self.root / ".shrike"

    def artifact(self, *parts: str) -> Path:
        """A path under artifacts/, which may not exist yet."""
        return self.root.joinpath("artifacts", *parts)

    def made(self, stage: str, *parts: str) -> Path:
        """A path under artifacts/ that `stage` must have made."""
        path = self.artifact(*parts)
        if not path.exists():
            raise InputError(f"{path} does not exist yet. Run `dvc repro {stage}` or `dvc pull`.")
        return path


def find_root(start: Path) -> Path | None:
    """The nearest workspace at or above `start`."""
    start = start.resolve()
    marks = ("dvc.yaml", "params.yaml")
    return next((p for p in (start, *start.parents) if all((p / m).is_file() for m in marks)), None)


def link_code(root: Path) -> None:
    """Point .shrike/code at the installed packages.

    Stages depend on their code through these links, so dvc.lock holds no path of this machine.
    """
    folder = root / ".shrike" / "code"
    folder.mkdir(parents=True, exist_ok=True)
    for package in PACKAGES:
        link, target = folder / package, INSTALLED / package
        if link.resolve() != target:
            link.unlink(missing_ok=True)
            link.symlink_to(target, target_is_directory=True)
    if not (folder / "linked").exists():
        (folder / "linked").write_text("See link_code in dvc.yaml.\n")
