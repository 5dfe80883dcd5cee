"""`shrike inspect` and `shrike correct`."""

import json
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.cli.opening import open_here, say


def inspect(
    video: Annotated[
        str | None, Argument(metavar="[ID]", help="Leave out for the whole set.")
    ] = None,
    against: Annotated[
        Path | None,
        Option(
            exists=True,
            metavar="DIR|FILE",
            help="Measure the graphs against true ones, as data/truth, or a question file.",
        ),
    ] = None,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """Show one video's scene graphs, or the whole set's statistics."""
    from shrike_avqa.annotation.quality import agreement
    from shrike_avqa.annotation.schema import annotation_text
    from shrike_avqa.pipeline.data.graphs import Graphs
    from shrike_avqa.pipeline.scoring import graphs as view
    from shrike_avqa.pipeline.work.display import Terminal, counted

    workspace = open_here()
    workspace.made("annotate", "annotations")
    graphs = Graphs(workspace)
    id = graphs.find(video) if video else None
    if against and against.is_file():
        from shrike_avqa.pipeline.data.questions import read_questions
        from shrike_avqa.pipeline.scoring.readings import verdict_tables, verdicts

        asked = [q for q in read_questions(against) if id in (None, graphs.ids.find(q.video_id))]
        if not (judged := verdicts(workspace, asked)).overall.questions:
            raise InputError(f"{against} has no question about {id or 'any annotated video'}.")
        text = judged.model_dump_json(indent=2)
        tables = verdict_tables(judged, f"The graphs against the answers in {against}")
    elif against:
        files = {
            name: path for name, path in graphs.match(against)[0].items() if id in (None, name)
        }
        if not files:
            raise InputError(f"{against} has no <id>.json for {id or 'any annotated video'}.")
        found = agreement(graphs.beside_reference(name, path) for name, path in files.items())
        shares = {
            name: counts._asdict() | {"precision": counts.precision, "recall": counts.recall}
            for name, counts in found.items()
        }
        title = f"The annotator against {against}, on {counted(len(files), 'video')}"
        text, tables = json.dumps(shares, indent=2), [view.agreement_table(title, found)]
    elif id:
        annotation = graphs.read(id)
        text, tables = annotation_text(annotation).rstrip(), [view.timeline(annotation)]
    else:
        counts = view.statistics(graphs)
        text, tables = counts.model_dump_json(indent=2), view.statistics_tables(counts)
    if as_json:
        print(text)
    for table in () if as_json else tables:
        Terminal().table(table)


def correct(
    video: Annotated[str | None, Argument(metavar="[ID]")] = None,
    source: Annotated[
        Path | None,
        Option(
            "--from", exists=True, help="Graphs made elsewhere: a file, or a folder of <id>.json."
        ),
    ] = None,
    replace: Annotated[bool, Option("--replace", help="Let --from replace corrections.")] = False,
) -> None:
    """Write corrections/ID.json for editing, or check the one that is there."""
    from shrike_avqa.pipeline.data.graphs import bring_in, start_or_check

    workspace = open_here()
    if source:
        done = bring_in(workspace, source, video, replace)
    elif video:
        done = start_or_check(workspace, video)
    else:
        raise InputError("Name a video, or bring graphs in with --from.")
    say(done)
    say("`dvc repro` then trains again, and does not run the annotator.")
