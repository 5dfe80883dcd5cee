"""Check that this environment can run a back end. The two in-process ones cannot share one."""

from importlib import metadata
from importlib.util import find_spec

from shrike_avqa.annotation.settings import AnnotateSettings
from shrike_avqa.errors import InputError

MINICPM_TRANSFORMERS = "4.48.3"


def check_installed(settings: AnnotateSettings) -> None:
    """Raises `InputError`, with the command to run, if a package is missing. Imports none."""
    version = metadata.version("transformers") if find_spec("transformers") else None
    found = f"transformers {version}" if version else "no transformers"
    if settings.backend == "minicpm":
        absent = [name for name in ("librosa", "torchaudio") if not find_spec(name)]
        if version != MINICPM_TRANSFORMERS or absent:
            raise InputError(
                f"MiniCPM-o's own code needs transformers {MINICPM_TRANSFORMERS}, librosa and "
                f"torchaudio; this environment has {', no '.join([found, *absent])}. In the "
                "checkout, run `make paper`, or `pip install '.[minicpm]'` in a new environment."
            )
    elif settings.backend == "transformers" and not (version or "").startswith("5."):
        raise InputError(
            f"The transformers back end needs transformers 5; this environment has {found}. "
            "In the checkout, run `pip install '.[transformers]'`."
        )
