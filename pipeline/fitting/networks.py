"""Build networks, ours or a user's own, and keep their weights in folders."""

import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import NamedTuple, TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from shrike_avqa.device import choose_device, choose_dtype
from shrike_avqa.errors import InputError
from shrike_avqa.models.answerer import Answerer
from shrike_avqa.models.graph_decoder import GraphDecoder, GraphSizes
from shrike_avqa.models.own import AnyAnswerer, OwnNetwork
from shrike_avqa.models.runtime import Runtime
from shrike_avqa.models.settings import AnswerSettings, ModelSettings, Schedule, Sizes
from shrike_avqa.models.training.checkpoint import to_bytes
from shrike_avqa.pipeline.data.cards import (
    ANSWERER_FILE,
    ARBITER_FILE,
    DECODER_FILE,
    EXEMPLARS_FILE,
    AnswerModelCard,
    DecoderCard,
    network_code,
    read_answer_card,
)
from shrike_avqa.pipeline.fitting.judge import Judge, build_arbiter
from shrike_avqa.pipeline.workspace.code import code_digest, source_files
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.settings import RunSettings

Network = TypeVar("Network", bound=nn.Module)
Builder = Callable[..., nn.Module]  # a user's class


class TrainedModel(NamedTuple):
    """An answer_model folder, loaded."""

    card: AnswerModelCard
    answerer: AnyAnswerer
    decoder: GraphDecoder | None
    runtime: Runtime
    judge: Judge
    exemplars: Tensor | None  # the looks of training videos


def choose_runtime(run: RunSettings, schedule: Schedule) -> Runtime:
    """bf16 where it is fast. Older GPUs train in fp32, since fp16 would need its loss scaled."""
    device = choose_device(run.device)
    return Runtime(device, choose_dtype(schedule.precision, device) == torch.bfloat16, run.compile)


def load_decoder(card: DecoderCard, folder: Path, device: torch.device) -> GraphDecoder:
    """The decoder that `card` describes."""
    sizes = GraphSizes(card.segments, len(card.objects), len(card.predicates))
    return _load(
        lambda: GraphDecoder(card.model, card.settings, card.widths, sizes), folder / DECODER_FILE
    ).to(device)


def build_answerer(
    model: ModelSettings, settings: AnswerSettings, sizes: Sizes, own: Builder | None
) -> AnyAnswerer:
    """SHRIKE's, or else `own`."""
    if own is None:
        return Answerer(model, settings, sizes, sizes, sizes.answers)
    try:
        inspect.signature(own).bind(sizes, **settings.arguments)
    except TypeError as error:
        raise InputError(
            f"{settings.network} must take `sizes`, and then train_answer.arguments: {error}."
        ) from None
    return OwnNetwork(own(sizes, **settings.arguments), model, sizes.answers)


def import_network(name: str, folders: Sequence[Path]) -> Builder:
    """The class `module:Class`, from `folders` or installed. Only users ever give that name."""
    module, _, attribute = name.partition(":")
    if (source := source_files(module, folders).get(module)) is None:
        raise InputError(f"{name}: there is no module {module} in {folders[0]}, nor one installed.")
    before, sys.path = sys.path, [*map(str, folders), *sys.path]
    try:
        invalidate_caches()
        found = import_module(module)
    finally:
        # Last, they hide nothing, and imports inside the network's methods still find them.
        sys.path = [*before, *{str(folder) for folder in folders}.difference(before)]
    if Path(found.__file__ or "").resolve() != source.resolve():
        raise InputError(f"{name}: another {module}, {found.__file__}, is in use. Rename {source}.")
    code = code_digest(module, folders, ours=False)
    if vars(found).setdefault("__shrike_code__", code) != code:
        raise InputError(f"{name}: {source} has changed since it was imported. Restart Python.")
    kind = getattr(found, attribute, None)
    if not (isinstance(kind, type) and issubclass(kind, nn.Module)):
        raise InputError(f"{name}: {source} has no torch.nn.Module called {attribute}.")
    return kind


def load_trained(folder: Path, run: RunSettings, own: Builder | None = None) -> TrainedModel:
    """Both networks, ready to answer. What the folder names is never imported."""
    card = read_answer_card(folder)
    if card.settings.is_own and own is None:
        raise InputError(
            f"{folder} was trained with the network {card.settings.network}, whose code would "
            "have to be run. If you have that code and trust it, name it: with --network in a "
            "command, or with network= in Python."
        )
    runtime = choose_runtime(run, replace(card.settings, precision="auto"))
    own = own if card.settings.is_own else None
    answerer = _load(
        lambda: build_answerer(card.model, card.settings, card.sizes, own), folder / ANSWERER_FILE
    )
    decoder = load_decoder(card.decoder, folder, runtime.device) if card.decoder else None
    arbiter = exemplars = None
    if card.annotator:
        arbiter = _load(lambda: build_arbiter(card.pooling, card.answers), folder / ARBITER_FILE)
    if card.scope:
        with _reading(folder / EXEMPLARS_FILE):
            exemplars = load_file(folder / EXEMPLARS_FILE)["looks"].float()
    judge = Judge(card.pooling, card.answers, arbiter)
    return TrainedModel(card, answerer.to(runtime.device), decoder, runtime, judge, exemplars)


def own_network(workspace: Workspace, folder: Path) -> Builder | None:
    """The user's network for a model, if their params.yaml names it, which is their consent."""
    card, settings = read_answer_card(folder), workspace.settings.train_answer
    is_named = settings.is_own and settings.network == card.settings.network
    if workspace.came_with(folder) or not is_named:
        return None
    if card.network_code != network_code(workspace):
        raise InputError(
            f"The code of {settings.network} has changed since {folder} was trained. Run "
            "`dvc repro`, or name the network with --network to use it all the same."
        )
    return import_network(settings.network, workspace.code_folders)


def load_latest(workspace: Workspace) -> TrainedModel:
    """What `train_answer` last wrote."""
    folder = workspace.made("train_answer", "answer_model")
    return load_trained(folder, workspace.settings.run, own_network(workspace, folder))


def save_weights(network: nn.Module, path: Path) -> None:
    """A user's network is stored under its own names, so that plain torch can load it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(to_bytes(_inner(network).state_dict()))


def _load(build: Callable[[], Network], path: Path) -> Network:
    with torch.random.fork_rng(devices=[]):  # A caller's random numbers are not ours to draw.
        network = build()
    with _reading(path):
        _inner(network).load_state_dict(load_file(path))
    return network.eval()


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, SafetensorError, RuntimeError) as error:
        raise InputError(
            f"{path} is missing, damaged or not of this network. Copy the whole folder again."
        ) from error


def _inner(network: nn.Module) -> nn.Module:
    return network.network if isinstance(network, OwnNetwork) else network
