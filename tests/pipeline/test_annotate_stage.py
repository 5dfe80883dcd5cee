"""The annotate stage, with language models."""

import json
import re
import subprocess
import threading

import pytest

from shrike_avqa.annotation import schema
from shrike_avqa.annotation.grammar import scene_graph_grammar
from shrike_avqa.errors import InputError
from shrike_avqa.pipeline.workspace.paths import Workspace
from tests.annotation import stand_ins
from tests.annotation.stand_ins import MockServer, Response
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
    assert 1 <= len(server.requests) <= 10
    assert {segment["status"] for segment in segments(workspace)} == {"ok"}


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
    set_params(workspace, {f"annotate.{k}": v for k, v in changes.items()} | {"clip.segments": 2})

    run_stages(workspace, "clip", "annotate")

    replies = [segment["reply"] for segment in segments(workspace)]
    assert len(replies) == 4
    assert None not in replies
    if "server" not in model:  # `transformers serve` enforces nothing.
        grammar = scene_graph_grammar(Workspace.open(workspace).settings.annotate.vocabulary, 3)
        assert all(re.fullmatch(grammar.regex, reply) for reply in replies)
