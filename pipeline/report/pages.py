"""Write pages that open from disk: each holds its own style and code, and escapes all text."""

import json
from importlib.resources import files
from pathlib import Path
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from shrike_avqa.pipeline.work.display import counted


def _static(name: str) -> Markup:
    return Markup(files(__package__).joinpath("static", name).read_text(encoding="utf-8"))


_JINJA = Environment(
    loader=PackageLoader(__package__),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_JINJA.globals["static"] = _static
_JINJA.filters |= {
    "counted": counted,
    "thousands": "{:,}".format,
    "video_link": lambda id: f"video.html#{quote(id, safe='')}",
}
_JINJA.policies["json.dumps_kwargs"] = {"default": vars, "separators": (",", ":")}


def write_page(path: Path, template: str, **context: object) -> None:
    """Fill a template. Bytes of a file's name that are not UTF-8 are written as `?`."""
    page = _JINJA.get_template(template).render(context)
    path.write_text(page, encoding="utf-8", errors="replace")


def write_data(folder: Path, name: str, content: object) -> None:
    """Store dataclasses and lists for `load(name)` in page.js.

    They are a script, because a page that was opened from disk may run files but not fetch them.
    """
    path = folder / "data" / f"{name}.js"
    path.parent.mkdir(parents=True, exist_ok=True)
    text = json.dumps(content, **_JINJA.policies["json.dumps_kwargs"])
    path.write_text(f"document.currentScript.content = {text};\n", encoding="ascii")
