import base64
import io
import threading
import traceback

import numpy as np
import pytest
import soundfile
from PIL import Image

from shrike_avqa.annotation.backends import chat_client
from shrike_avqa.annotation.backends.interface import Failure, Reply
from shrike_avqa.annotation.backends.registry import describe, load_annotator, load_answerer
from shrike_avqa.errors import InputError
from tests.annotation.stand_ins import GRAPH, MockServer, Response, moments, resources


def annotate(server, videos, batch_size=4, timeout=60, **changes):
    annotator = load_annotator(server.settings(**changes), resources(batch_size, timeout))
    return annotator.annotate(videos)


def in_turn(*responses):
    """These responses, then good ones."""
    script = iter(responses)
    return lambda _: next(script, Response())


def frame_of(request):
    url = request.parts("image_url")[0]["image_url"]["url"]
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))))


def test_a_request_carries_the_prompt_the_frame_and_the_sound():
    (moment,) = moments(1)
    with MockServer() as server:
        assert list(annotate(server, [[moment]])) == [[Reply(GRAPH)]]
    (request,) = server.requests
    wav = base64.b64decode(request.parts("input_audio")[0]["input_audio"]["data"])
    sound, rate = soundfile.read(io.BytesIO(wav))
    assert rate == 16_000
    assert np.allclose(sound, moment.sound, atol=1e-4)
    assert np.array_equal(frame_of(request), moment.frame)
    assert request.body["messages"][0]["content"] == describe(server.settings()).prompt


def test_requests_overlap_across_videos_and_come_back_in_order():
    together = threading.Barrier(6, timeout=60)

    def respond(request):
        together.wait()
        return Response(str(frame_of(request).sum()))

    videos = [moments(count, seed) for seed, count in enumerate([0, 2, 1, 0, 3, 0])]
    with MockServer(respond) as server:
        replies = list(annotate(server, videos, batch_size=6))
    assert replies == [[Reply(str(moment.frame.sum())) for moment in video] for video in videos]


@pytest.mark.parametrize(
    ("kind", "fields"),
    [("vllm", {"structured_outputs"}), ("llama_cpp", {"grammar"}), (None, set())],
)
def test_the_grammar_goes_in_the_field_that_the_server_obeys(kind, fields):
    with MockServer(enforces=kind) as server:
        list(annotate(server, [moments(1)]))
    assert server.requests[0].body.keys() & {"structured_outputs", "grammar"} == fields


@pytest.mark.parametrize(
    ("server_is", "changes", "message"),
    [
        ({"hears": False}, {}, "ignores sound"),
        ({"sees": False}, {"sound": False}, "ignores pictures"),
        ({"enforces": None}, {"constraint": "vllm"}, "does not obey"),
    ],
)
def test_an_unfit_server_is_refused_before_any_work(server_is, changes, message):
    with MockServer(**server_is) as server, pytest.raises(InputError, match=message):
        annotate(server, [moments(1)], **changes)
    assert not server.requests


def test_picture_only_sends_no_sound():
    with MockServer(hears=False) as server:
        list(annotate(server, [moments(1)], sound=False))
    assert not any(request.parts("input_audio") for request in server.requests + server.probes)


def test_busy_and_broken_answers_are_retried():
    cut = Response("violin le", finish_reason="length")
    with MockServer(in_turn(Response(status=429), Response(status=500), cut)) as server:
        assert list(annotate(server, [moments(1)])) == [[Reply("violin le", cut_off=True)]]


@pytest.mark.parametrize(
    ("bad", "reason"),
    [
        (Response(status=500), "status 500"),
        (Response(hang=True), "request_timeout"),
        (Response(trickle=True), "request_timeout"),
        (Response(raw=b"<html>"), "not a chat completion"),
        (Response(raw=b'{"choices": []}'), "not a chat completion"),
    ],
)
def test_one_failed_request_does_not_stop_the_rest(monkeypatch, bad, reason):
    monkeypatch.setattr(chat_client, "RETRIES", 0)
    with MockServer(in_turn(bad)) as server:
        ((first, second),) = annotate(
            server, [moments(2)], 1, timeout=3 if bad.hang or bad.trickle else 60
        )
    assert isinstance(first, Failure)
    assert reason in first.reason
    assert second == Reply(GRAPH)


@pytest.mark.parametrize("refuses_connections", [True, False])
def test_a_dead_server_stops_the_run_after_the_finished_videos(monkeypatch, refuses_connections):
    monkeypatch.setattr(chat_client, "RETRIES", 0)

    def respond(_):
        if len(server.requests) == 5:
            server.outage = Response(status=500)
            if refuses_connections:
                server.die()
        return Response()

    videos = iter([moments(2)] * 100)
    given = []
    with MockServer(respond) as server, pytest.raises(InputError, match="stopped answering"):
        for replies in annotate(server, videos, 1):
            given.append(replies)  # noqa: PERF402
    assert given[:2] == [[Reply(GRAPH)] * 2] * 2
    assert all(isinstance(replies[-1], Failure) for replies in given[2:])
    assert len(list(videos)) > 90


def test_the_key_is_sent_and_never_shown(monkeypatch):
    key = "sk-very-secret"
    monkeypatch.setenv("SHRIKE_API_KEY", key)
    echo = Response(f"bad key {key}", status=401)
    with MockServer(in_turn(echo)) as server:
        ((failure,),) = annotate(server, [moments(1)])
        server.outage = echo
        with pytest.raises(InputError, match="Put its key in SHRIKE_API_KEY") as raised:
            annotate(server, [])
    assert server.requests[0].headers["authorization"] == f"Bearer {key}"
    assert key not in failure.reason + "".join(traceback.format_exception(raised.value))


def test_nothing_meant_for_openai_is_sent(monkeypatch):
    monkeypatch.delenv("SHRIKE_API_KEY", raising=False)
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "private")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "authorization: private\nX-Key: private")
    with MockServer() as server:
        list(annotate(server, [moments(1)]))
    assert "private" not in str([request.headers for request in server.requests + server.probes])


def test_a_question_follows_all_its_moments():
    with MockServer(lambda _: Response("two")) as server:
        answerer = load_answerer(server.settings(), resources(), ["two", "one"])
        assert list(answerer.answer([(moments(2), "How many?")])) == [Reply("two")]
    body = server.requests[0].body
    kinds = [part["type"] for part in body["messages"][-1]["content"]]
    assert kinds == ["image_url", "input_audio"] * 2 + ["text"]
    assert body["structured_outputs"] == {"regex": "(one|two)"}
