import json
import shutil
from unittest.mock import Mock

import pytest
import torch
from safetensors.torch import load_file, save_file

from shrike_avqa.annotation.backends import native, weights
from shrike_avqa.annotation.backends.grammar_mask import CompiledGrammar
from shrike_avqa.annotation.backends.interface import Moment, Reply
from shrike_avqa.annotation.backends.registry import load_annotator, load_answerer
from shrike_avqa.annotation.backends.request import Request
from shrike_avqa.annotation.backends.server_process import serving
from shrike_avqa.annotation.grammar import one_of, scene_graph_grammar
from shrike_avqa.errors import InputError
from shrike_avqa.features import hub
from tests.annotation import stand_ins
from tests.annotation.random_thinker import TINY, random_thinker
from tests.annotation.stand_ins import SMOLVLM, moments, resources, settings

# Frames of two sizes, so that batches are padded.
VIDEOS = [moments(3), moments(2, seed=1, size=(84, 112))]
GRAMMAR = scene_graph_grammar(settings().vocabulary, 2)


@pytest.fixture(scope="module")
def thinker(tmp_path_factory):
    return stand_ins.build_tiny_thinker(tmp_path_factory.mktemp("thinker"))


@pytest.fixture(autouse=True)
def full_precision(monkeypatch):
    """In half precision, rounding that depends on the batch can flip a near tie."""
    monkeypatch.setattr(native, "choose_dtype", lambda *_: torch.float32)


def load(model, batch_size=4, **changes):
    chosen = settings(backend="transformers", model=str(model), max_triplets=2, **changes)
    return load_annotator(chosen, resources(batch_size))


def assert_inside_grammar(results):
    assert [len(replies) for replies in results] == [len(video) for video in VIDEOS]
    assert all(GRAMMAR.accepts(r.text) and not r.cut_off for replies in results for r in replies)


def test_replies_obey_the_grammar_follow_the_sound_and_ignore_the_batch(thinker):
    annotator = load(thinker)
    results = list(annotator.annotate(VIDEOS))
    assert_inside_grammar(results)
    assert list(load(thinker, batch_size=1).annotate(VIDEOS)) == results
    silent = [[Moment(moment.frame, 0 * moment.sound) for moment in video] for video in VIDEOS]
    assert list(annotator.annotate(silent)) != results


def test_short_padding_leaves_the_sound_as_it_was(thinker):
    model, request = load(thinker).model, Request(moments(1), sound=True)
    short = model.encode([request])["input_features"]
    model._processor.feature_extractor.n_samples = 30 * 16_000
    long = model.encode([request])["input_features"]
    assert short.shape[-1] < long.shape[-1]
    torch.testing.assert_close(short[..., :100], long[..., :100])


def test_a_batch_that_exhausts_the_gpu_is_halved(thinker, monkeypatch):
    annotator = load(thinker)
    expected = list(annotator.annotate(VIDEOS))
    generate, sizes, room = annotator.model.generate, [], 2

    def cramped(inputs, mask):
        sizes.append(len(inputs["input_ids"]))
        if sizes[-1] > room:
            raise torch.OutOfMemoryError
        return generate(inputs, mask)

    monkeypatch.setattr(annotator.model, "generate", cramped)
    assert list(annotator.annotate(VIDEOS)) == expected
    assert sizes == [4, 2, 2, 1]
    room = 0
    with pytest.raises(InputError, match="single request"):
        list(annotator.annotate(VIDEOS))


def test_any_stop_token_ends_a_whole_reply_and_none_ends_a_part():
    tokenizer = random_thinker(TINY)[1].tokenizer
    stops = tokenizer.convert_tokens_to_ids(["<|im_end|>", "<|audio_eos|>"])
    grammar = CompiledGrammar(one_of(["violin"]), tokenizer, stops, TINY.logits)
    mask, scores, tokens = grammar.mask(1), torch.zeros(1, TINY.logits), tokenizer.encode("violin")
    allowed = [
        mask(torch.tensor([tokens[:length]]), scores)[0].isfinite().nonzero()[:, 0].tolist()
        for length in range(len(tokens) + 1)
    ]
    assert not set(stops) & set(allowed[0])
    assert set(allowed[-1]) == set(stops)
    assert grammar.read([*tokens, *stops]) == Reply("violin")
    assert grammar.read(tokens) == Reply("violin", cut_off=True)


def test_direct_answers_come_from_the_answer_set(thinker):
    answers = ["yes", "more than ten", "acoustic_guitar"]
    chosen = settings(backend="transformers", model=str(thinker))
    replies = load_answerer(chosen, resources(), answers).answer((v, "What?") for v in VIDEOS)
    assert [reply.text in answers for reply in replies] == [True, True]


def test_the_thinker_is_taken_from_a_whole_omni_checkpoint(thinker, tmp_path):
    shutil.copytree(thinker, tmp_path, dirs_exist_ok=True)
    config = json.loads((thinker / "config.json").read_text())
    whole = {"model_type": "qwen2_5_omni", "thinker_config": config}
    (tmp_path / "config.json").write_text(json.dumps(whole))
    tensors = {f"thinker.{k}": v for k, v in load_file(thinker / "model.safetensors").items()}
    save_file(tensors | {"talker.codec_head.weight": torch.ones(1)}, tmp_path / "model.safetensors")
    assert list(load(tmp_path).annotate(VIDEOS)) == list(load(thinker).annotate(VIDEOS))


def test_partial_damaged_and_pickled_weights_are_refused(thinker, tmp_path):
    file = shutil.copytree(thinker, tmp_path / "model") / "model.safetensors"
    save_file({k: v for k, v in load_file(thinker / file.name).items() if "lm_head" not in k}, file)
    with pytest.raises(InputError, match="lacks 1 of"):
        load(file.parent)
    file.write_bytes(b"cut short")
    with pytest.raises(InputError, match="Cannot read"):
        load(file.parent)
    file.rename(file.with_name("pytorch_model.bin"))
    with pytest.raises(InputError, match="never loaded"):
        load(file.parent)


def test_the_hub_is_asked_only_when_the_cache_is_not_whole(thinker, tmp_path, monkeypatch):
    def cached(model, file, revision):
        return str((thinker if model == "a/whole" else tmp_path) / file)

    monkeypatch.setattr(hub, "try_to_load_from_cache", cached)
    monkeypatch.setattr(hub, "snapshot_download", Mock(side_effect=ConnectionError))
    assert weights.model_folder("a/whole", "main") == thinker
    with pytest.raises(InputError, match="hf download a/partial"):
        weights.model_folder("a/partial", "main")


@pytest.mark.system
def test_smolvlm_is_refused_as_deaf_and_otherwise_stays_inside_the_grammar():
    with pytest.raises(InputError, match="ignores sound"):
        load(SMOLVLM)
    assert_inside_grammar(list(load(SMOLVLM, sound=False).annotate(VIDEOS)))


@pytest.mark.system
def test_the_thinker_hears_behind_transformers_serve(thinker):
    served = stand_ins.transformers_serve_settings(thinker, max_triplets=1)
    (moment,) = moments(1)
    with serving(served):
        annotator = load_annotator(served, resources())
        ((loud, silent),) = annotator.annotate([[moment, Moment(moment.frame, 0 * moment.sound)]])
    assert isinstance(loud, Reply)
    assert isinstance(silent, Reply)
    assert loud != silent
