"""A batch as a Prefect task, the same on this machine and on a Dask worker."""

import traceback
from collections.abc import Callable
from typing import Any

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas import State
from prefect.states import Failed

from shrike_avqa.errors import InputError, cause_of
from shrike_avqa.pipeline.orchestration.redaction import redacted
from shrike_avqa.pipeline.work.step import Outcome

RETRIES = 2
REFUSED = "Refused"  # the failed state of work that cannot succeed until the user acts

Work = Callable[[], list[Outcome] | None]
Ending = list[Outcome] | State[Any] | None


def failed_state(error: Exception) -> State[Any]:
    """The error as Prefect should store it. Raised, it would be logged whole, with any secret."""
    if (cause := cause_of(error)) is not None:
        return Failed(name=REFUSED, message=redacted(cause))
    return Failed(message=redacted("".join(traceback.format_exception(error))))


def attempt(work: Work) -> Ending:
    """What `work` returns, or its error as a state."""
    try:
        return work()
    except Exception as error:
        return failed_state(error)


def _may_pass(_task: object, _run: object, state: State[Any]) -> bool:
    return state.name != REFUSED


@task(
    name="batch",
    task_run_name="batch-{number}",
    retries=RETRIES,
    retry_delay_seconds=2,
    retry_condition_fn=_may_pass,
    cache_policy=NO_CACHE,  # The work cache holds the results.
    persist_result=False,
)
def batch_task(number: int, work: Work) -> Ending:
    """One batch of videos. Those that an earlier try finished are not computed again."""
    return attempt(work)


def outcomes_of(ending: Ending) -> list[Outcome]:
    """The outcomes that a batch returned. Raises what made it fail, an `InputError` as one."""
    if not isinstance(ending, State):
        return ending or []
    if ending.is_completed():
        return outcomes_of(ending.result())
    raise (InputError if ending.name == REFUSED else RuntimeError)(ending.message)
