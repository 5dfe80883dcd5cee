"""Stage `train_answer`: fit the answering network, with the decoder frozen."""

import shutil

import torch
from safetensors.torch import save_file

from shrike_avqa.errors import InputError
from shrike_avqa.features.stored import Recipe
from shrike_avqa.models.answerer import Answerer
from shrike_avqa.models.training.answer_task import AnswerTask
from shrike_avqa.pipeline.data.encoded import read_split
from shrike_avqa.pipeline.data.questions import answer_list
from shrike_avqa.pipeline.data.recipe import recipe_of, text_encoder_name, with_whole_paths
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.training.cards import (
    ANSWERER_FILE,
    CARD_FILE,
    DECODER_FILE,
    AnswerModelCard,
    DecoderCard,
    GraphModelCard,
)
from shrike_avqa.pipeline.training.fitting import fit_resumably
from shrike_avqa.pipeline.training.networks import choose_runtime, load_decoder
from shrike_avqa.pipeline.training.samples import Material, locate
from shrike_avqa.pipeline.work.cache import WorkCache
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import read_record, write_record


def run(workspace: Workspace, monitor: Monitor) -> None:
    """Write answer_model/."""
    settings, folder = workspace.settings, workspace.artifact("answer_model")
    recipe, text_encoder = (
        recipe_of(settings.features, settings.clip),
        text_encoder_name(settings.features),
    )
    runtime = choose_runtime(settings.run, settings.train_answer)
    decoder_card, decoder = _decoder_card(workspace, recipe), None
    if decoder_card:
        shutil.copyfile(workspace.artifact("graph_model", DECODER_FILE), folder / DECODER_FILE)
        decoder = load_decoder(decoder_card, folder, runtime.device)

    material = Material(workspace, recipe, text_encoder)
    splits = [
        locate(read_split(workspace, n), material.features, n, monitor) for n in ("train", "val")
    ]
    answers = answer_list(splits[0].questions)
    corpus, (train, val) = material.gather(splits, answers, runtime.device)

    torch.manual_seed(settings.train_answer.seed)
    widths = material.features.widths
    network = Answerer(
        settings.model, settings.train_answer, widths, material.text_widths, len(answers)
    )
    task = AnswerTask(network, decoder, corpus, train, val, runtime)
    inputs = (
        repr((settings.model, settings.train_answer, text_encoder)),
        WorkCache.default().digest(workspace.artifact("graph_model", DECODER_FILE))
        if decoder
        else None,
        [material.features.fingerprint(split.recordings) for split in splits],
        [[(q.question, q.answer) for q in split.questions] for split in splits],
    )
    curves = workspace.artifact("curves", "train_answer")
    card = AnswerModelCard(
        model=settings.model,
        settings=settings.train_answer,
        widths=widths,
        text_widths=material.text_widths,
        answers=answers,
        sampling=settings.clip.sampling,
        features=with_whole_paths(settings.features),
        recipe=recipe,
        text_encoder=text_encoder,
        decoder=decoder_card,
        run=fit_resumably(task, settings.train_answer, runtime, inputs, curves, monitor),
    )
    save_file(network.state_dict(), folder / ANSWERER_FILE)
    write_record(card, folder / CARD_FILE)


def _decoder_card(workspace: Workspace, recipe: Recipe) -> DecoderCard | None:
    model = workspace.settings.model
    if not model.scene_graph:
        return None
    card = read_record(
        GraphModelCard, workspace.made("train_graph", "graph_model", CARD_FILE)
    ).decoder
    if card is None or card.model != model or card.recipe != recipe:
        raise InputError(
            "artifacts/graph_model was trained with other settings or features. "
            "Run `dvc repro train_graph` first."
        )
    return card
