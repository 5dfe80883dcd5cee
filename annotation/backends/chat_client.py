"""One request to an OpenAI-style server: its encoding, its retries, and the key."""

import base64
import io
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from multiprocessing.pool import ThreadPool
from textwrap import shorten
from typing import Any

import httpx2
import numpy as np
import openai
import soundfile
from numpy.typing import NDArray
from PIL import Image
from pydantic import BaseModel, Field, ValidationError

from shrike_avqa.annotation.backends.interface import Reply
from shrike_avqa.annotation.backends.request import Request
from shrike_avqa.annotation.settings import KEY_VARIABLE
from shrike_avqa.errors import InputError
from shrike_avqa.features.video.timeline import SAMPLE_RATE

RETRIES = 3  # the client waits 0.5, 1 and 2 seconds, or as long as the server asks


class RequestFailed(Exception):
    """No completion came, even after retries. The message never holds the key."""

    def __init__(self, reason: str, status: int | None = None) -> None:
        super().__init__(shorten(without_key(reason), 300))
        self.status = status


class _Message(BaseModel):
    content: str | None


class _Choice(BaseModel):
    message: _Message
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None


class Completion(BaseModel):
    """The parts of a server's answer that are read. The client itself checks none of them."""

    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    model: str | None = None

    @property
    def reply(self) -> Reply:
        """The first choice."""
        choice = self.choices[0]
        return Reply(choice.message.content or "", cut_off=choice.finish_reason == "length")


class _Listed(BaseModel):
    id: str
    root: str | None = None  # what vLLM has loaded under that name


class _Listing(BaseModel):
    data: list[_Listed]


class _Punctual(openai.DefaultHttpxClient):
    """The library's time-out begins again at each byte. This one is for the whole exchange."""

    def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        with ThreadPool(1) as thread:  # Unlike an executor's, it is not waited for.
            sent = thread.apply_async(super().send, [request], options)
            sent.wait(self.timeout.read)
            if not sent.ready():
                raise httpx2.ReadTimeout("no whole reply", request=request)
            return sent.get()


class ChatClient:
    """Sends greedy chat requests to one model. Threads may share it."""

    def __init__(self, url: str, model: str, timeout: float) -> None:
        self._model = model
        self._client = connect(url, timeout, RETRIES)
        self._lists = False  # It has given its list of models.
        self._routes = False  # It has several models, so the name in a request picks among them.

    def author(self, completion: Completion) -> str:
        """The model that the server says it runs. Some repeat whatever name they are asked for."""
        if completion.model not in (None, "", self._model):
            return str(completion.model)
        listed = []
        if not self._routes:
            try:
                with _failing():
                    listed = _Listing.model_validate_json(
                        self._client.get("/models", cast_to=bytes)
                    ).data
            except RequestFailed as error:
                if self._lists or error.status in (None, 429, 503):  # Or else it has no such list.
                    raise
        self._lists, self._routes = bool(listed), len(listed) != 1
        return self._model if self._routes else listed[0].root or listed[0].id

    def complete(self, instruction: str, request: Request, **fields: object) -> Completion:
        """The server's answer. `fields` join the body. Raises `RequestFailed`."""
        # The instruction has an earlier message to itself, which the server's prefix cache keeps.
        messages = [
            {"role": "system", "content": instruction},
            {"role": "user", "content": request.parts(_picture, _sound, _text)},
        ]
        body = {"model": self._model, "messages": messages, "temperature": 0, **fields}
        with _failing():
            answer = self._client.post("/chat/completions", body=body, cast_to=bytes)
            return Completion.model_validate_json(answer)


@contextmanager
def _failing() -> Iterator[None]:
    """The client's errors quote the server, which may quote the key: none is kept as a cause."""
    try:
        yield
    except openai.APIStatusError as error:
        status = error.status_code
        raise RequestFailed(f"status {status}: {error.response.text}", status) from None
    except openai.APITimeoutError:
        raise RequestFailed("no reply within run.request_timeout") from None
    except openai.APIConnectionError as error:
        raise RequestFailed(f"no connection: {error.__cause__}") from None
    except ValidationError:
        raise RequestFailed("the server's answer is not a chat completion", 200) from None


def connect(url: str, timeout: float, retries: int) -> openai.OpenAI:
    """A client that sends our key, and nothing that the environment holds for OpenAI's service."""
    key = _key() or "none"
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{KEY_VARIABLE} holds characters that no key has. Set it again.")
    custom = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    ambient = ["OpenAI-Organization", "OpenAI-Project", *(h.split(":")[0].strip() for h in custom)]
    headers: Mapping[str, Any] = {
        name: openai.omit for name in ambient if name.lower() != "authorization"
    } | {"Authorization": f"Bearer {key}"}
    return openai.OpenAI(
        base_url=url,
        api_key=key,
        timeout=timeout,
        max_retries=retries,
        default_headers=headers,
        http_client=_Punctual(timeout=timeout),
    )


def without_key(text: str) -> str:
    """`text` made safe to show or store."""
    return text.replace(key, f"<{KEY_VARIABLE}>") if (key := _key()) else text


def _key() -> str:
    return os.environ.get(KEY_VARIABLE, "").strip()


def _picture(frame: NDArray[np.uint8]) -> dict[str, object]:
    # Lossless, so that a server sees the pixels that a model in process would.
    file = io.BytesIO()
    Image.fromarray(frame).save(file, "PNG", compress_level=1)
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{_base64(file)}"}}


def _sound(sound: NDArray[np.float32]) -> dict[str, object]:
    file = io.BytesIO()
    soundfile.write(file, sound, SAMPLE_RATE, format="WAV", subtype="PCM_16")
    return {"type": "input_audio", "input_audio": {"data": _base64(file), "format": "wav"}}


def _text(text: str) -> dict[str, object]:
    return {"type": "text", "text": text}


def _base64(file: io.BytesIO) -> str:
    return base64.b64encode(file.getvalue()).decode()
