import json
import subprocess
import sys

import pytest
from pydantic import ValidationError

from shrike_avqa.annotation.backends import installed
from shrike_avqa.annotation.backends.registry import (
    answerer_identity,
    describe,
    identity,
    load_annotator,
)
from shrike_avqa.errors import InputError
from tests.annotation.stand_ins import resources, settings


def test_defaults_are_resolved():
    assert len(describe(settings()).revision) == 40
    assert describe(settings(model="someone/else")).revision == "main"
    assert describe(settings(backend="zero_shot")).prompt is None
    assert describe(settings(prompt="Mine {0}.")).prompt == "Mine {0}."
    assert "louder" not in describe(settings(sound=False)).prompt


def test_instruments_are_normalised_and_reach_the_prompt():
    mine = settings(instruments=["French Horn", "hi-hat"])
    assert mine.vocabulary.objects == ("french_horn", "hi_hat", "person", "scene")
    assert "french_horn, hi_hat" in describe(mine).prompt


@pytest.mark.parametrize(
    "change",
    [{"instruments": names} for names in ([], ["!"], ["Oud", "oud"], ["tr 808"], ["person"])]
    + [{"url": "127.0.0.1:8000"}, {"url": "http://me:secret@127.0.0.1/v1"}]
    + [{"prompt": " "}, {"server_command": "serve 'open"}],
)
def test_bad_settings_are_refused(change):
    with pytest.raises(ValidationError):
        settings(**change)


def test_identity_follows_what_changes_replies_and_nothing_else():
    def key(**changes):
        return json.dumps(identity(settings(**{"backend": "server", "prompt": "Go."} | changes)))

    changes = {
        "backend": "minicpm", "model": "a/b", "revision": "c", "sound": False, "prompt": "Stop.",
        "instruments": ["oud"], "max_triplets": 3, "constraint": "none",
    }  # fmt: skip
    assert len({key(), *(key(**{name: value}) for name, value in changes.items())}) == 9
    assert key(url="http://127.0.0.1:1/v1", server_command="serve") == key()


def test_identity_follows_a_local_folder(tmp_path):
    before = identity(settings(model=str(tmp_path)))
    (tmp_path / "model.safetensors").write_bytes(b"new")
    assert identity(settings(model=str(tmp_path))) != before


def test_the_answerer_depends_on_the_set_of_answers():
    first = answerer_identity(settings(), ["yes", "no"])
    assert first == answerer_identity(settings(), ["no", "yes"])
    assert first != answerer_identity(settings(), ["no", "two"])
    with pytest.raises(InputError, match="cannot read questions"):
        answerer_identity(settings(backend="zero_shot"), ["yes"])


@pytest.mark.parametrize(
    ("backend", "version", "remedy"),
    [("minicpm", "5.27.1", r"make paper.*'\.\[minicpm\]'"), ("transformers", "4.48.3", "install")],
)
def test_the_wrong_transformers_gives_the_install_command(monkeypatch, backend, version, remedy):
    monkeypatch.setattr(installed.metadata, "version", lambda _: version)
    with pytest.raises(InputError, match=remedy):
        load_annotator(settings(backend=backend), resources())


def test_describing_an_annotator_imports_no_heavy_library():
    code = (
        "import sys, shrike_avqa.annotation.parser, shrike_avqa.annotation.backends.registry, "
        "shrike_avqa.annotation.backends.server_process; "
        "assert not {'torch', 'numpy', 'transformers', 'openai'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
