"""Stage `report`: the pages that people look at."""

from html import escape

from pipeline.data.records import read_record
from pipeline.monitor import Monitor
from pipeline.scoring.evaluation import DETAILS_FILE, Details
from pipeline.workspace.paths import Workspace


def run(workspace: Workspace, monitor: Monitor) -> None:
    """Write report/index.html."""
    details = read_record(Details, workspace.made("evaluate", "evaluation", DETAILS_FILE))
    page = ['<!doctype html><meta charset="utf-8"><title>SHRIKE results</title>']
    for name, split in details.splits.items():
        sheet = split.sheet(name, details.generated)
        rows = (
            "".join(f"<td>{escape(c)}</td>" for c in row) for row in (sheet.header, *sheet.rows)
        )
        page.append(f"<h2>{escape(sheet.title)}</h2><table><tr>{'<tr>'.join(rows)}</table>")
    workspace.artifact("report", "index.html").write_text("\n".join(page), encoding="utf-8")
