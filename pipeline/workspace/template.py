"""The installed code, and the files that every workspace begins with."""

import hashlib
from pathlib import Path

PACKAGES = ("pipeline", "annotation", "features", "models")
INSTALLED = Path(__file__).parents[2]  # the folder that holds the four packages

# A wheel carries copies of the checkout's files; an editable install uses the checkout's own.
_PACKAGED = INSTALLED / "packaged"
TEMPLATE = _PACKAGED if _PACKAGED.is_dir() else INSTALLED.parents[1]
TEMPLATE_FILES = ("dvc.yaml", "params.yaml", "prefect.yaml", ".dvcignore", ".dvc/config")


def code_digest(*folders: str) -> str:
    """Changes with any source file in these folders of the installed packages."""
    files = (path for folder in folders for path in sorted((INSTALLED / folder).rglob("*.py")))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()
