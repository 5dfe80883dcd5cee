"""Read a report's files without a browser."""

import base64
import io
import json
import re
from html import unescape
from pathlib import Path

import numpy as np
import soundfile
from PIL import Image


def folder(root: Path) -> Path:
    return root / "artifacts" / "report"


def words(page: Path) -> str:
    """The text that the page holds before its scripts run."""
    main = page.read_text().partition("<body>")[2].partition("</main>")[0]
    return " ".join(unescape(re.sub(r"<[^>]*>", " ", main)).split())


def data(root: Path, name: str):
    script = (folder(root) / "data" / f"{name}.js").read_text()
    return json.loads(script.partition("=")[2].rstrip(";\n"))


def listed(root: Path) -> dict[str, dict]:
    return {video["id"]: video for video in data(root, "videos")}


def segments(root: Path, id: str) -> list[dict]:
    file, place = listed(root)[id]["graphs"]
    return data(root, f"graphs/{file}")[place]


def media(root: Path, id: str) -> list[dict]:
    return data(root, "media/{}-{}".format(*listed(root)[id]["graphs"]))


def reels(page: Path) -> list[dict]:
    return json.loads(re.search(r"^const REELS = (.*);$", page.read_text(), re.MULTILINE)[1])


def frame(moment: dict) -> np.ndarray:
    return np.asarray(Image.open(_file(moment["frame"])))


def sound(moment: dict) -> np.ndarray:
    return soundfile.read(_file(moment["sound"]), dtype="float32")[0]


def _file(address: str) -> io.BytesIO:
    return io.BytesIO(base64.b64decode(address.partition(",")[2]))
