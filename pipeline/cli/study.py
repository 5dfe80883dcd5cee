"""`shrike study`."""

from typing import Annotated

from typer import Argument, Option

from shrike_avqa.errors import InputError


def study(
    name: Annotated[
        str,
        Argument(help="table2, table3, table4, table7, figure5, figure6, ave, controls or plus."),
    ],
    seeds: Annotated[int, Option(min=1, help="How many seeds each variant is trained with.")] = 3,
    value: Annotated[
        list[int] | None, Option(min=1, help="figure5, figure6: a number to try. Repeat it.")
    ] = None,
    annotator: Annotated[
        list[str] | None,
        Option(help='table4: another annotator, as "{backend: server, model: NAME}". Repeat it.'),
    ] = None,
    subset: Annotated[int, Option(min=2, help="table4: how many videos to annotate.")] = 2000,
) -> None:
    """Run one of the paper's experiments. If stopped, it goes on where it was."""
    from shrike_avqa.pipeline.settings import read_yaml
    from shrike_avqa.pipeline.study.catalogue import Choices
    from shrike_avqa.pipeline.study.conduct import conduct
    from shrike_avqa.pipeline.workspace.paths import Workspace

    annotators = [read_yaml(text, "--annotator") for text in annotator or ()]
    if not all(isinstance(changes, dict) for changes in annotators):
        raise InputError(
            '--annotator takes settings of `annotate`, as "{backend: server, model: NAME}".'
        )
    conduct(Workspace.open(), name, Choices(value or (), annotators), seeds, subset)
