"""Load trained networks from their folders."""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from shrike_avqa.device import choose_device, choose_dtype
from shrike_avqa.errors import InputError
from shrike_avqa.models.answerer import Answerer
from shrike_avqa.models.graph_decoder import GraphDecoder, GraphSizes
from shrike_avqa.models.runtime import Runtime
from shrike_avqa.models.settings import Schedule
from shrike_avqa.pipeline.settings import RunSettings
from shrike_avqa.pipeline.training.cards import (
    ANSWERER_FILE,
    DECODER_FILE,
    AnswerModelCard,
    DecoderCard,
    read_answer_card,
)

Network = TypeVar("Network", bound=nn.Module)


class TrainedModel(NamedTuple):
    """An answer_model folder, loaded."""

    card: AnswerModelCard
    answerer: Answerer
    decoder: GraphDecoder | None
    runtime: Runtime


def choose_runtime(run: RunSettings, schedule: Schedule) -> Runtime:
    """bf16 where it is fast. Older GPUs train in fp32, since fp16 would need its loss scaled."""
    device = choose_device(run.device)
    return Runtime(device, choose_dtype(schedule.precision, device) == torch.bfloat16, run.compile)


def load_decoder(card: DecoderCard, folder: Path, device: torch.device) -> GraphDecoder:
    """The decoder that `card` describes."""
    sizes = GraphSizes(card.recipe.segments, len(card.objects), len(card.predicates))
    return _load(
        lambda: GraphDecoder(card.model, card.settings, card.widths, sizes), folder / DECODER_FILE
    ).to(device)


def load_model(folder: Path, run: RunSettings) -> TrainedModel:
    """Both networks, ready to answer."""
    card = read_answer_card(folder)
    runtime = choose_runtime(run, dataclasses.replace(card.settings, precision="auto"))
    answerer = _load(
        lambda: Answerer(
            card.model, card.settings, card.widths, card.text_widths, len(card.answers)
        ),
        folder / ANSWERER_FILE,
    )
    decoder = load_decoder(card.decoder, folder, runtime.device) if card.decoder else None
    return TrainedModel(card, answerer.to(runtime.device), decoder, runtime)


def _load(build: Callable[[], Network], path: Path) -> Network:
    network = build()
    try:
        network.load_state_dict(load_file(path))
    except (FileNotFoundError, SafetensorError, RuntimeError) as error:
        raise InputError(
            f"{path} is missing, damaged or not of this model. Copy the whole folder again."
        ) from error
    return network.eval()
