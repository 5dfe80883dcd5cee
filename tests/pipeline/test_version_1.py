"""Files that release 0.1.0 stored. Every later release must open these very files."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from shrike_avqa.annotation.corrections import Correction, apply_correction
from shrike_avqa.annotation.schema import Annotation
from shrike_avqa.features.stored import read_features
from shrike_avqa.features.video.stored import read_clip
from shrike_avqa.models.batches import Samples
from shrike_avqa.models.inference import Corpus, predict
from shrike_avqa.models.runtime import Runtime
from shrike_avqa.models.tables import TextTable
from shrike_avqa.pipeline.data.manifest import Manifest
from shrike_avqa.pipeline.fitting.feature_set import FeatureSet, Recording
from shrike_avqa.pipeline.fitting.networks import load_trained
from shrike_avqa.record import read_record
from tests.workspaces import default_settings

STORED, VIDEO = Path(__file__).with_name("version_1"), "generated_00004"


def test_a_clip_its_features_and_its_corrected_graphs_open():
    entry = read_record(Manifest, STORED / "manifest.json").videos[VIDEO]
    clip, features = (
        read_clip(STORED / f"{VIDEO}.mkv"),
        read_features(STORED / f"{VIDEO}.safetensors"),
    )
    assert len(clip.frames) == len(clip.sound) == len(features.tokens) == len(entry.seconds)
    annotation = read_record(Annotation, STORED / "annotation.json")
    correction = read_record(Correction, STORED / "correction.json")
    corrected = apply_correction(annotation, correction, default_settings().annotate.vocabulary, "")
    assert [segment.second for segment in corrected.segments] == list(entry.seconds)
    assert corrected.segments[1].triplets == [("erhu", "left", "scene")]


def test_a_model_gives_the_probabilities_that_it_gave():
    model, cpu = load_trained(STORED / "answer_model", default_settings().run), torch.device("cpu")
    tables = FeatureSet(STORED, model.card.recipe).tables([Recording(VIDEO, VIDEO)], 10, cpu)
    corpus = Corpus(*tables, TextTable(**load_file(STORED / "texts.safetensors"), device=cpu))
    first = torch.zeros(1, dtype=torch.long)
    probabilities = predict(
        model.answerer, model.decoder, corpus, Samples(first, first, first), Runtime(cpu, False)
    )
    assert probabilities[0, :4].tolist() == pytest.approx(
        [0.06229, 0.04602, 0.05823, 0.04767], abs=1e-4
    )
