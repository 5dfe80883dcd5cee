"""Checked records, and their JSON files."""

import json
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from shrike_avqa.errors import InputError

R = TypeVar("R", bound=BaseModel)


class Record(BaseModel):
    """A checked, immutable record in which an unknown key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def read_record(kind: type[R], path: Path) -> R:
    """The record in a file, or an error that names the file and the place in it."""
    try:
        # From bytes, `json` reads byte-order marks and UTF-16 as editors on Windows save them.
        content: Any = json.loads(path.read_bytes())
        return kind.model_validate(content)
    except ValidationError as error:
        first = error.errors()[0]
        if first["loc"] == ("format_version",):
            raise InputError(f"{path} is in a later format. Upgrade shrike-avqa.") from None
        place = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(f"{path}: {place}: {first['msg']}.") from None
    except ValueError as error:
        raise InputError(f"{path} is not valid JSON in UTF-8: {error}.") from None


def write_record(record: BaseModel, path: Path) -> None:
    """Write a record, indented."""
    path.write_text(record.model_dump_json(indent=2) + "\n", encoding="utf-8")
