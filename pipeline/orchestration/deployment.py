"""The deployment shrike/reproduce, which runs `dvc repro` in a workspace."""

import json
import logging
from collections.abc import Callable, Mapping
from datetime import timedelta
from pathlib import Path
from typing import Any
from zoneinfo import available_timezones

from prefect import flow, get_run_logger
from prefect.client.schemas import State
from prefect.exceptions import FailedRun
from prefect.runtime import flow_run
from prefect.schedules import Cron, Interval, Schedule
from prefect.settings import get_current_settings, temporary_settings
from prefect.states import Failed
from prefect.types.entrypoint import EntrypointType

from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.orchestration.dvc_process import claimed_log, run_dvc
from shrike_avqa.pipeline.orchestration.recording import failed_state, redacted
from shrike_avqa.pipeline.orchestration.server import server_answers
from shrike_avqa.pipeline.orchestration.stage_flow import PARENT_VARIABLE
from shrike_avqa.pipeline.stages.stamp import OVERRIDES_VARIABLE
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.settings import load_settings, read_yaml
from shrike_avqa.pipeline.workspace.upgrade import upgrade

RUNS_CODE = {"annotate.server_command", "train_answer.network"}


@flow(name="shrike", retries=0, persist_result=False)
def reproduce(
    workspace: str, target: str | None = None, overrides: dict[str, Any] | None = None
) -> State[Any] | None:
    """Bring a workspace up to date with `dvc repro`.

    Args:
        workspace: The workspace's absolute path.
        target: The stage to reach. By default, all of them.
        overrides: Settings for this run alone, which is then a DVC experiment in a copy of the
            workspace, such as {"train_answer.epochs": 5}.
    """
    log = get_run_logger()
    logging.getLogger("prefect.flow_runs").addFilter(_is_news)
    errors: list[str] = []

    def say(text: str) -> None:
        line = redacted(text)
        if line.lower().startswith("error:"):
            errors.append(line)
        log.info(line)

    try:
        status = run_in_workspace(Path(workspace).expanduser(), target, overrides or {}, say)
    except (InputError, OSError) as error:
        state = failed_state(error)
        log.error(state.message)
        return state
    if status:  # The stage's own error comes before dvc's, and says more.
        return Failed(message=errors[0] if errors else f"dvc ended with status {status}.")
    return None


def _is_news(record: logging.LogRecord) -> bool:
    """Prefect raises a failed state that a flow returns, and logs that as a fault of its own."""
    return not (record.exc_info and isinstance(record.exc_info[1], FailedRun))


def run_in_workspace(
    folder: Path, target: str | None, overrides: Mapping[str, Any], say: Callable[[str], None]
) -> int:
    """dvc's exit status. Nothing is changed unless every parameter is valid."""
    if not folder.is_absolute() or not folder.is_dir():
        raise InputError(f"workspace must be the absolute path of a folder, which {folder} is not.")
    workspace = Workspace.open(folder)
    root = workspace.root
    upgrade(workspace)
    stages = read_yaml(root / "dvc.yaml", "dvc.yaml")["stages"]
    if target and target not in stages:
        raise InputError(f"There is no stage {target!r}. The stages are {', '.join(stages)}.")
    for name in RUNS_CODE & overrides.keys():
        raise InputError(f"{name} runs a program of its own, so set it in params.yaml.")
    load_settings(root / "params.yaml", overrides)
    # `--set-param` would read a value's commas as a sweep, and its ${...} as a variable.
    variables = {PARENT_VARIABLE: str(flow_run.id), OVERRIDES_VARIABLE: json.dumps(overrides)}
    with claimed_log(workspace.private("reproduce.log"), say) as log:
        command = ["exp", "run", "--temp"] if overrides else ["repro"]
        return run_dvc([*command, *(["--", target] if target else [])], root, variables, log, say)


def make_schedule(cron: str | None, interval: int | None, timezone: str) -> Schedule | None:
    """The schedule that the options of `shrike serve` ask for, if any."""
    if cron is not None and interval is not None:
        raise InputError("Give --cron or --interval, not both.")
    if timezone not in available_timezones() | {"UTC"}:
        raise InputError(f"{timezone!r} is no time zone. Name one such as Europe/Paris.")
    if cron is None:
        return Interval(timedelta(seconds=interval)) if interval else None
    try:
        return Cron(cron, timezone=timezone)
    except ValueError:
        raise InputError(f"{cron!r} is no cron schedule. '0 2 * * *' is daily at 2:00.") from None


def serve_workspace(workspace: Workspace, schedule: Schedule | None) -> None:
    """Serve the deployment until interrupted."""
    server = get_current_settings().api.url
    if not server or not server_answers():
        cause = f"No Prefect server answers at {server}" if server else "PREFECT_API_URL is not set"
        raise InputError(
            f"{redacted(cause)}. Start a server with `prefect server start`, and then "
            "`export PREFECT_API_URL=http://127.0.0.1:4200/api`."
        )
    try:
        # Or else the schedule of an earlier `shrike serve` would go on.
        with temporary_settings({"deployments.clear_schedules_on_empty": True}):
            reproduce.serve(
                name="reproduce",
                parameters={"workspace": str(workspace.root)},
                schedules=[schedule] if schedule else [],
                # A `global_limit` is a lease, and Prefect ends a run that fails to renew it.
                limit=1,
                entrypoint_type=EntrypointType.MODULE_PATH,
            )
    except Exception:
        if server_answers():
            raise
        raise InputError(
            redacted(f"The Prefect server at {server} is gone. Start it, and serve again.")
        ) from None
