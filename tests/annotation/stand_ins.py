"""Stand-ins for models and servers that are too large for a test. Servers bind to loopback."""

import json
import shlex
import socket
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
from ruamel.yaml import YAML

from shrike_avqa.annotation.backends.interface import Moment, Resources
from shrike_avqa.annotation.backends.server_process import serving
from shrike_avqa.annotation.settings import AnnotateSettings

SMOLVLM = "HuggingFaceTB/SmolVLM-256M-Instruct"
GRAPH = "person_1 play violin_1\nviolin_1 left scene"


def settings(**changes) -> AnnotateSettings:
    """The defaults of params.yaml, with `changes`."""
    params = YAML(typ="safe").load(Path(__file__).parents[2] / "params.yaml")
    return AnnotateSettings(**params["annotate"] | changes)


def resources(batch_size: int = 4, timeout: float = 60) -> Resources:
    return Resources("cpu", batch_size, timeout)


def moments(count: int, seed: int = 0, size: tuple[int, int] = (56, 84)) -> list[Moment]:
    """Distinct moments of noise."""
    random = np.random.default_rng(seed)
    return [
        Moment(
            random.integers(0, 256, (*size, 3), dtype=np.uint8),
            random.uniform(-0.5, 0.5, 16_000).astype(np.float32),
        )
        for _ in range(count)
    ]


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def build_tiny_thinker(folder: Path) -> Path:
    """Saves a seeded random Qwen2.5-Omni thinker that sees and hears, with no download."""
    from tests.annotation.random_thinker import TINY, random_thinker

    for part in random_thinker(TINY):
        part.save_pretrained(folder)
    return folder


def transformers_serve_settings(folder: Path, **changes) -> AnnotateSettings:
    """Settings whose `server_command` runs a real `transformers serve` on the model in `folder`."""
    port = free_port()
    program = str(Path(sys.executable).with_name("transformers"))
    options = f"--host 127.0.0.1 --port {port} --device cpu"
    return settings(
        backend="server",
        model=str(folder),
        url=f"http://127.0.0.1:{port}/v1",
        server_command=f"{shlex.join([program, 'serve', str(folder)])} {options}",
        **changes,
    )


@contextmanager
def transformers_serve(folder: Path) -> Iterator[str]:
    """Runs `transformers serve` on the model in `folder`, and gives its url."""
    served = transformers_serve_settings(folder)
    with serving(served):
        yield served.url


@dataclass(frozen=True)
class Received:
    """One request to the mock server."""

    headers: dict[str, str]
    body: dict

    def parts(self, kind: str) -> list[dict]:
        """The user's parts of one kind: `image_url`, `input_audio` or `text`."""
        return [part for part in self.body["messages"][-1]["content"] if part["type"] == kind]


@dataclass(frozen=True)
class Response:
    """What the mock server does: reply with `text`, fail with `status`, send `raw`, or hang."""

    text: str = GRAPH
    status: int = 200
    finish_reason: str = "stop"
    raw: bytes | None = None
    hang: bool = False
    trickle: bool = False  # a byte now and then, for ever


class MockServer:
    """An OpenAI-style server, for use in a `with` block.

    `respond` decides the fate of each real request, which is recorded in `requests`. Trial requests
    go to `probes`, and are answered as a server would that `sees`, `hears` and `enforces` grammars
    (`vllm`, `llama_cpp` or None). While `outage` is set, it is the response to everything.
    It names the model that it `runs` either "in its list" of models or "in each answer".
    """

    def __init__(
        self,
        respond: Callable[[Received], Response] = lambda _: Response(),
        *,
        sees: bool = True,
        hears: bool = True,
        enforces: str | None = "vllm",
        port: int = 0,
        runs: str | None = None,
        says: str = "in its list",
    ) -> None:
        self.runs, self.says = runs, says
        self.respond, self.sees, self.hears, self.enforces = respond, sees, hears, enforces
        self.requests: list[Received] = []
        self.probes: list[Received] = []
        self.outage: Response | None = None
        self.dead = threading.Event()
        self._http = _Listener(("127.0.0.1", port), _Handler)
        self._http.mock = self
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"

    def __enter__(self) -> "MockServer":
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.die()

    def die(self) -> None:
        """Drops the requests in hand and refuses new connections. `respond` may call this."""
        self.dead.set()
        self._http.shutdown()
        self._http.server_close()

    def settings(self, **changes) -> AnnotateSettings:
        """Settings that point at this server."""
        return settings(**{"backend": "server", "url": self.url} | changes)

    def handle(self, request: Received) -> Response:
        if request.parts("image_url") and request.body["max_tokens"] > 1:
            self.requests.append(request)
            return self.outage or self.respond(request)
        self.probes.append(request)
        grammars = {
            "vllm": request.body.get("structured_outputs", {}).get("regex"),
            "llama_cpp": request.body.get("grammar"),
        }
        only_choice = (grammars.get(self.enforces) or "Hello").split("::=")[-1].strip(' ()"')
        return self.outage or Response(only_choice)

    def prompt_tokens(self, request: Received) -> int:
        pictures, sounds = len(request.parts("image_url")), len(request.parts("input_audio"))
        return 300 + 64 * pictures * self.sees + 25 * sounds * self.hears


class _Listener(ThreadingHTTPServer):
    request_queue_size = 256
    mock: MockServer


class _Handler(BaseHTTPRequestHandler):
    server: _Listener

    def do_GET(self) -> None:
        mock = self.server.mock
        listed = [{"id": mock.runs}] if mock.runs and mock.says == "in its list" else []
        self._send(200, json.dumps({"data": listed}).encode())

    def do_POST(self) -> None:
        mock = self.server.mock
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = Received({name.lower(): value for name, value in self.headers.items()}, body)
        response = mock.handle(request)
        with suppress(ConnectionError):
            self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Padding: " if response.trickle else b"")
            while response.trickle and not mock.dead.wait(0.05):
                self.wfile.write(b"x")
        if response.hang:
            mock.dead.wait()
        if mock.dead.is_set():
            return
        choice = {"message": {"content": response.text}, "finish_reason": response.finish_reason}
        answer = {"choices": [choice], "usage": {"prompt_tokens": mock.prompt_tokens(request)}}
        answer["model"] = mock.runs if mock.says == "in each answer" else body["model"]
        if response.status != 200:
            answer = {"error": {"message": response.text}}
        self._send(response.status, response.raw or json.dumps(answer).encode())

    def _send(self, status: int, content: bytes) -> None:
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Retry-After-Ms", "1")
            self.end_headers()
            self.wfile.write(content)

    def log_message(self, *_: object) -> None:
        """Keeps the tests' output clear."""
