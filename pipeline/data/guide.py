"""What to tell a user whose workspace has no data yet."""

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.workspace.paths import Workspace


def missing_data(workspace: Workspace, problem: str) -> InputError:
    """`problem`, followed by where the files go and where MUSIC-AVQA is published."""
    data = workspace.settings.data
    names = ", ".join(name for name in (data.train, data.val, *data.tests.values()) if name)
    return InputError(
        f"{problem}\n\n"
        f"  Videos go in          {workspace.videos}\n"
        f"  Question files go in  {workspace.question_files}\n"
        f"                        named {names} (.json, .jsonl or .csv),\n"
        "                        or one file of any name, which is then split by video.\n"
        "  To use other places, set data.videos and data.questions in params.yaml.\n\n"
        "MUSIC-AVQA is published at https://github.com/GeWu-Lab/MUSIC-AVQA: its README links to "
        "the real and synthetic videos, and the question files are in data/json_update.\n"
        "To try the pipeline with no data, run `shrike init demo --preset demo`, or `make demo`."
    )
