"""The annotate stage, with language models."""

import json
import re
import shlex
import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

import shrike_avqa as shrike
from shrike_avqa.annotation import schema
from shrike_avqa.annotation.grammar import scene_graph_grammar
from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.settings import TEMPLATE
from tests.annotation import stand_ins
from tests.annotation.stand_ins import GRAPH, MockServer, Response
from tests.workspaces import outputs, run_stages, set_params, wait_until


def use_server(root, server, **changes):
    set_params(
        root,
        {"annotate.backend": "server", "annotate.model": None, "annotate.url": server.url}
        | changes,
    )


def segments(root):
    files = sorted((root / "artifacts/annotations").glob("*.json"))
    return [segment for path in files for segment in json.loads(path.read_text())["segments"]]


def test_a_new_prompt_asks_again_and_a_new_parser_does_not(workspace, monkeypatch):
    monkeypatch.setenv("SHRIKE_API_KEY", "secret-1234")
    with MockServer() as server:
        use_server(workspace, server)
        run_stages(workspace, "annotate")
        asked = len(server.requests)
        assert asked == len(segments(workspace))
        set_params(workspace, {"annotate.prompt": "List the instruments."})
        run_stages(workspace, "annotate")
        assert len(server.requests) == 2 * asked
    assert not any(
        b"secret-1234" in content for content in outputs(workspace, "annotations").values()
    )

    # The server is gone, so any request would fail.
    monkeypatch.setattr(schema, "parse_reply", lambda *_: ([("tuba", "left", "scene")], []))
    run_stages(workspace, "annotate")
    assert segments(workspace)[0]["triplets"] == [["tuba", "left", "scene"]]


def test_a_failed_request_is_marked_and_asked_again(workspace):
    fates = iter([Response(status=400)])
    with MockServer(lambda _: next(fates, Response())) as server:
        use_server(workspace, server, **{"run.request_batch": 1})
        with pytest.raises(InputError, match="1 of 8 failed"):
            run_stages(workspace, "annotate")
        failed = [segment for segment in segments(workspace) if segment["status"] == "failed"]
        assert [(s["reply"], s["triplets"]) for s in failed] == [(None, [])]
        server.requests.clear()
        run_stages(workspace, "annotate")
    assert len(server.requests) == 1
    assert {segment["status"] for segment in segments(workspace)} == {"ok"}


@pytest.mark.parametrize("text", ["I cannot help with that.", "Error: overloaded", "", None])
def test_a_reply_with_no_usable_line_is_a_failure_and_alone_is_asked_again(workspace, text):
    with MockServer(lambda _: Response(text if len(server.requests) % 3 else GRAPH)) as server:
        use_server(workspace, server, **{"run.request_batch": 1})
        with pytest.raises(InputError, match="8 of 8 failed"):
            run_stages(workspace, "annotate")
        failed = sum(segment["status"] == "failed" for segment in segments(workspace))
        server.requests.clear()
        server.respond = lambda _: Response("none")
        run_stages(workspace, "annotate")
    replies = [segment["reply"] for segment in segments(workspace)]
    assert replies.count("none") == len(server.requests) == failed
    assert replies.count(GRAPH) == len(replies) // 3


def test_an_odd_unusable_reply_is_listed_and_does_not_stop_the_stage(workspace, capfd):
    with MockServer(lambda _: Response(GRAPH if len(server.requests) % 25 else "Sorry.")) as server:
        use_server(workspace, server, **{"run.request_batch": 1})
        run_stages(workspace, "annotate")
    assert "6 new, 2 failed" in capfd.readouterr().err


def test_one_video_with_no_usable_reply_is_an_error(finished, empty_cache):
    with (
        MockServer(lambda _: Response("No.")) as server,
        pytest.raises(InputError, match="no triplet"),
    ):
        served = {"annotate.backend": "server", "annotate.url": server.url}
        shrike.annotate(finished / "data/videos/generated_00000.mp4", served)


def test_graphs_that_are_nearly_all_empty_stop_training(workspace):
    with MockServer(lambda _: Response(GRAPH if len(server.requests) == 30 else "none")) as server:
        use_server(workspace, server, **{"run.request_batch": 1})
        run_stages(workspace, "annotate")
    with pytest.raises(InputError, match=r"Only 1 of the training videos' \d+ segments"):
        run_stages(workspace, "train_graph")


def annotators(root):
    files = (root / "artifacts/annotations").glob("*.json")
    return {json.loads(path.read_text())["annotator"]["model"] for path in files}


@pytest.mark.parametrize("says", ["in its list", "in each answer"])
def test_replies_go_by_the_model_that_the_server_says_it_runs(workspace, says):
    for runs, is_new in (("first", True), ("second", True), ("first", False)):
        with MockServer(runs=runs, says=says) as server:  # at a new address each time
            use_server(workspace, server)
            run_stages(workspace, "annotate")
        assert len(server.requests) == is_new * len(segments(workspace))
        assert annotators(workspace) == {runs}


@pytest.mark.parametrize("says", ["in its list", "in each answer"])
def test_a_change_of_model_in_mid_run_stops_it_and_mixes_nothing(workspace, says):
    def respond(_):
        server.runs = "first" if len(server.requests) < 20 else "second"
        return Response(GRAPH if server.runs == "first" else "none")

    with MockServer(respond, runs="first", says=says) as server:
        use_server(workspace, server, **{"run.request_batch": 1})
        with pytest.raises(InputError, match="now runs second, and no longer first"):
            run_stages(workspace, "annotate")
        server.runs, server.respond, server.requests = "first", lambda _: Response(), []
        run_stages(workspace, "annotate")
    assert {segment["reply"] for segment in segments(workspace)} == {GRAPH}
    assert len(server.requests) < len(segments(workspace))


def test_a_command_that_starts_another_model_is_noticed_and_an_idle_one_is_not_run(workspace):
    port, starts = stand_ins.free_port(), workspace / "starts"
    program = (
        "import sys; sys.path.insert(0, sys.argv[2]); from tests.annotation.stand_ins import *; "
        "print(file=open('starts', 'a')); "
        f"MockServer(port={port}, runs=sys.argv[1]).__enter__().dead.wait()"
    )
    for runs in ("first", "second", "second", "first"):
        command = shlex.join([sys.executable, "-c", program, runs, str(TEMPLATE)])
        served = SimpleNamespace(url=f"http://127.0.0.1:{port}/v1")
        use_server(workspace, served, **{"annotate.server_command": command})
        run_stages(workspace, "annotate")
        assert annotators(workspace) == {runs}
    assert starts.read_text() == "\n\n"


def test_after_a_kill_no_finished_video_is_asked_again(workspace):
    videos = json.loads((workspace / "artifacts/clips/manifest.json").read_text())[
        "videos"
    ].values()
    sizes = [len(video["segments"]) for video in videos]
    killed, folder = threading.Event(), workspace / "artifacts/annotations"

    def respond(_):
        return Response(hang=len(server.requests) > sum(sizes[:3]) + 2 and not killed.is_set())

    with MockServer(respond) as server:
        use_server(workspace, server, **{"run.request_batch": 1})
        stage = subprocess.Popen(["shrike", "run", "annotate"], cwd=workspace)
        wait_until(
            lambda: len(server.requests) > sum(sizes[:3]) + 2 and len(list(folder.iterdir())) == 3
        )
        stage.kill()
        stage.wait()
        killed.set()
        server.requests.clear()
        run_stages(workspace, "annotate")
    assert len(server.requests) == sum(sizes[3:])
    assert len(segments(workspace)) == sum(sizes)


@pytest.mark.system
@pytest.mark.parametrize("model", ["SmolVLM", "thinker", "thinker behind a server"])
def test_real_back_ends_annotate_through_the_stage(workspace, tmp_path, model):
    for video in sorted((workspace / "data/videos").glob("*.mp4"))[2:]:
        video.unlink()
    changes = {"backend": "transformers", "model": stand_ins.SMOLVLM, "sound": False}
    if model != "SmolVLM":
        folder = stand_ins.build_tiny_thinker(tmp_path / "thinker")
        changes = {"backend": "transformers", "model": str(folder)}
    if "server" in model:
        changes = stand_ins.transformers_serve_settings(folder).model_dump()
    changes["max_triplets"] = 3
    set_params(
        workspace,
        {f"annotate.{k}": v for k, v in changes.items()}
        | {"clip.segments": 2, "clip.max_rejected": 1},
    )

    run_stages(workspace, "clip", "annotate")

    replies = [segment["reply"] for segment in segments(workspace)]
    assert len(replies) == 4
    assert None not in replies
    if "server" not in model:  # `transformers serve` enforces nothing.
        grammar = scene_graph_grammar(Workspace.open(workspace).settings.annotate.vocabulary, 3)
        assert all(re.fullmatch(grammar.regex, reply) for reply in replies)
