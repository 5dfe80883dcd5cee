"""`shrike serve`."""


def serve() -> None:
    """Serve the Prefect deployment shrike/reproduce for this workspace."""
    from pipeline.orchestration.deployment import serve_workspace
    from pipeline.workspace.paths import Workspace

    serve_workspace(Workspace.open())
