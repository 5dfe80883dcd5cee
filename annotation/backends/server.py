"""A model behind an OpenAI-style server, with many requests in flight."""

import logging
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import islice
from multiprocessing.pool import AsyncResult, ThreadPool

from shrike_avqa.annotation.backends.chat_client import ChatClient, Completion, RequestFailed
from shrike_avqa.annotation.backends.interface import Failure, Reply, Resources
from shrike_avqa.annotation.backends.request import Request, Task
from shrike_avqa.annotation.grammar import Grammar, one_of
from shrike_avqa.annotation.settings import KEY_VARIABLE, AnnotateSettings
from shrike_avqa.errors import InputError

log = logging.getLogger(__name__)

_GREETING = Request([], False, "Say hello.")
_PASSWORD = "shrike_7"  # no model says this unless a grammar makes it


def served_model(model: str, url: str, timeout: float) -> str:
    """What the server says it runs, when it is asked for `model`."""
    client = ChatClient(url, model, timeout)
    try:
        return client.author(client.complete("Be brief.", _GREETING, max_tokens=1))
    except RequestFailed as error:
        raise _unusable(url, error) from None


class ServerModel:
    """Finds how the server takes a grammar, then keeps `resources.batch_size` requests going."""

    def __init__(
        self, model: str, settings: AnnotateSettings, task: Task, resources: Resources
    ) -> None:
        self._client = ChatClient(settings.url, model, resources.timeout)
        self._url = settings.url
        self._task = task
        self._concurrency = resources.batch_size
        self._served = resources.served or served_model(model, settings.url, resources.timeout)
        self.constraint = self._choose_constraint(settings.constraint)

    def prompt_tokens(self, request: Request) -> int | None:
        """The server's own count. The real grammar goes too, in case it cannot compile that."""
        try:
            usage = self._complete(request, self._task.grammar, self.constraint, 1).usage
        except RequestFailed as error:
            if not request.sound:
                raise _unusable(self._url, error) from None
            raise InputError(
                f"The server at {self._url} takes pictures but refused sound ({error}). Serve a "
                "model that hears, or set annotate.sound to false to send the picture alone."
            ) from None
        return (usage.prompt_tokens or None) if usage else None

    def reply(self, requests: Iterable[Request]) -> Iterator[Reply | Failure]:
        """One result a request, in order. If the server dies, gives what came back, then raises."""
        stream = iter(requests)
        window: deque[AsyncResult[Reply | Failure]] = deque()
        # Unlike an executor's, these threads do not hold up an exit while they wait on a socket.
        with ThreadPool(self._concurrency) as pool:
            while True:
                # Twice the threads, so that they stay busy while the oldest request is awaited.
                more = islice(stream, 2 * self._concurrency - len(window))
                window.extend(pool.apply_async(self._ask, (request,)) for request in more)
                if not window:
                    return
                yield (result := window.popleft().get())
                if isinstance(result, Failure) and (silence := self._silence()):
                    yield from (late.get() if late.ready() else result for late in window)
                    raise InputError(
                        f"The server at {self._url} has stopped answering ({silence}). Start it "
                        "again, or lower run.request_batch if it is overloaded; then run again. "
                        "Finished videos are kept."
                    )

    def _ask(self, request: Request) -> Reply | Failure:
        grammar = self._task.grammar
        try:
            completion = self._complete(request, grammar, self.constraint, grammar.max_tokens)
            author = self._client.author(completion)
        except RequestFailed as error:
            return Failure(str(error))
        if author != self._served:
            raise InputError(
                f"The server at {self._url} now runs {author}, and no longer {self._served}. Run "
                "again with the one that you want. Each model's finished videos are kept."
            )
        return completion.reply

    def _silence(self) -> RequestFailed | None:
        """Why even the simplest request fails. None means that the fault lay in one request."""
        try:
            self._client.complete(self._task.instruction, _GREETING, max_tokens=1)
        except RequestFailed as error:
            return error
        return None

    def _choose_constraint(self, wanted: str) -> str:
        """Servers ignore a field that they do not know, so the only test is whether they obey."""
        if wanted == "none":
            return wanted
        for constraint in ("vllm", "llama_cpp") if wanted == "auto" else (wanted,):
            if self._obeys(constraint):
                return constraint
        if silence := self._silence():
            raise _unusable(self._url, silence)
        if wanted != "auto":
            raise InputError(
                f"annotate.constraint is {wanted}, but the server at {self._url} does not obey a "
                "grammar sent that way. Set it to auto."
            )
        log.warning("%s enforces no grammar, so more of its lines will be dropped.", self._url)
        return "none"

    def _obeys(self, constraint: str) -> bool:
        grammar = one_of([_PASSWORD])
        try:
            reply = self._complete(_GREETING, grammar, constraint, grammar.max_tokens).reply
        except RequestFailed as error:
            if error.status in (400, 422):  # a strict server's word for an unknown field
                return False
            raise _unusable(self._url, error) from None
        return grammar.accepts(reply.text)

    def _complete(
        self, request: Request, grammar: Grammar, constraint: str, max_tokens: int
    ) -> Completion:
        notations: dict[str, dict[str, object]] = {
            "vllm": {"structured_outputs": {"regex": grammar.regex}},
            "llama_cpp": {"grammar": grammar.gbnf},
            "none": {},
        }
        return self._client.complete(
            self._task.instruction, request, max_tokens=max_tokens, **notations[constraint]
        )


def _unusable(url: str, error: RequestFailed) -> InputError:
    if error.status in (401, 403):
        remedy = f"Put its key in {KEY_VARIABLE}."
    elif error.status is None:
        remedy = "Check annotate.url and start the server, or set annotate.server_command."
    else:
        remedy = "Check that annotate.url ends in /v1 and that it serves annotate.model."
    return InputError(f"The server at {url} failed a trial request ({error}). {remedy}")
