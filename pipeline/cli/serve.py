"""`shrike serve`."""

from typing import Annotated

from typer import Option


def serve(
    cron: Annotated[
        str | None, Option(metavar="SCHEDULE", help="Also run at these times, such as '0 2 * * *'.")
    ] = None,
    interval: Annotated[
        int | None, Option(metavar="SECONDS", min=1, help="Also run this often.")
    ] = None,
    timezone: Annotated[str, Option(metavar="NAME", help="The time zone of --cron.")] = "UTC",
) -> None:
    """Serve the Prefect deployment shrike/reproduce for this workspace."""
    from shrike_avqa.pipeline.orchestration.deployment import make_schedule, serve_workspace
    from shrike_avqa.pipeline.workspace.paths import Workspace

    serve_workspace(Workspace.open(), make_schedule(cron, interval, timezone))
