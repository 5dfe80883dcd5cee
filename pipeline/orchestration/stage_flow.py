"""Run a stage as a Prefect flow. The server only watches: the work never depends on it."""

import os
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any
from uuid import UUID, uuid4

from prefect import Flow, Task, get_client, get_run_logger
from prefect.client.schemas import FlowRun, State
from prefect.exceptions import Abort, Pause
from prefect.flow_engine import run_flow

from shrike_avqa.pipeline.orchestration.recording import (
    FlowDisplay,
    failed_state,
    recorded_attempt,
    redacted,
)
from shrike_avqa.pipeline.orchestration.server import expendable_server, server_answers
from shrike_avqa.pipeline.work.display import Display, Terminal
from shrike_avqa.pipeline.work.executor import Executor

PARENT_VARIABLE = "SHRIKE_PARENT_RUN"  # the id of the flow run that started dvc


def run_as_flow(name: str, stage: Callable[[Display, Executor], None], executor: Executor) -> None:
    """Call `stage` exactly once and raise what it raises, whatever becomes of the server."""
    body = _Body(name, lambda display: stage(display, replace(executor, attempt=recorded_attempt)))
    trouble = _record(body) if server_answers() else "it does not answer"
    display = Terminal()
    if trouble:
        lost = "has not recorded the end of" if body.began else "will not record"
        server = os.environ.get("PREFECT_API_URL")
        display.say(redacted(f"The Prefect server at {server} {lost} {name}: {trouble}."))
    if not body.began:
        stage(display, executor)
    elif body.error:
        raise body.error


@dataclass
class _Body:
    """The flow's function. It keeps how the stage ended apart from Prefect's own errors."""

    name: str
    stage: Callable[[Display], None]
    given_up: threading.Event = field(default_factory=threading.Event)
    began: bool = False
    error: Exception | None = None

    def run(self) -> State[Any] | None:
        """One stage of dvc.yaml."""
        if not self.began:  # The server can ask for a second try.
            display = FlowDisplay(self.name)
            self.began = True
            try:
                self.stage(display)
            except Exception as error:
                self.error = error
            finally:
                if not server_answers():
                    self.given_up.set()
                display.close(send_the_rest=not self.given_up.is_set())
        if self.error is None:
            return None
        state = failed_state(self.error)
        get_run_logger().error(state.message)
        return state


def _record(body: _Body) -> str | None:
    """Run the flow, and return what went wrong with Prefect itself, if anything."""
    with expendable_server(body.given_up):
        try:
            flow = Flow(body.run, name=f"shrike-{body.name}", retries=0, persist_result=False)
            run_flow(flow, _create_run(flow), return_type="state")
        except (Exception, Abort, Pause) as error:
            body.given_up.set()
            return str(error).partition("\n")[0] or type(error).__name__
    return None


def _create_run(flow: Flow[[], Any]) -> FlowRun:
    """A flow in another process is a child run only by way of a task run in its parent."""
    client, link = get_client(sync_client=True), None
    if parent := os.environ.get(PARENT_VARIABLE):
        link = client.create_task_run(Task(flow.fn, name=flow.name), UUID(parent), str(uuid4())).id
    return client.create_flow_run(flow, parent_task_run_id=link)
