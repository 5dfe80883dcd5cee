"""Stage 2: fit the answering network, with the decoder frozen."""

from pathlib import Path

import torch
from safetensors.torch import save

from shrike_avqa.errors import InputError
from shrike_avqa.models.inference import predict
from shrike_avqa.models.settings import reads_graphs
from shrike_avqa.models.training.answer_task import AnswerTask
from shrike_avqa.pipeline.data.cards import (
    ANSWERER_FILE,
    ARBITER_FILE,
    CARD_FILE,
    DECODER_FILE,
    EXEMPLARS_FILE,
    AnswerModelCard,
    network_code,
    read_decoder_card,
)
from shrike_avqa.pipeline.data.questions import answer_list
from shrike_avqa.pipeline.data.recipe import recipe_of, text_encoder_name, with_whole_paths
from shrike_avqa.pipeline.data.splits import FITTED_SPLITS, TRAINING_FILE, read_split
from shrike_avqa.pipeline.fitting.judge import calibrated, train_judge
from shrike_avqa.pipeline.fitting.networks import (
    build_answerer,
    choose_runtime,
    import_network,
    load_decoder,
    save_weights,
)
from shrike_avqa.pipeline.fitting.resumable import fit_resumably
from shrike_avqa.pipeline.fitting.samples import StoredFeatures
from shrike_avqa.pipeline.fitting.scope import scope_of
from shrike_avqa.pipeline.scoring.readings import consult_graphs
from shrike_avqa.pipeline.work.cache import WorkCache
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.workspace.code import code_digest
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import write_record

CODE = code_digest(__name__)  # as it was imported


def train_answerer(workspace: Workspace, folder: Path, curves: Path, display: Display) -> None:
    """Write a model's folder, which is all that answering a question needs."""
    settings, cache = workspace.settings, WorkCache.default()
    model, schedule = settings.model, settings.train_answer
    code = network_code(workspace)  # before the import, so that an edit meanwhile is noticed
    own = import_network(schedule.network, workspace.code_folders) if schedule.is_own else None
    recipe, encoder = (
        recipe_of(settings.features, settings.clip),
        text_encoder_name(settings.features),
    )
    runtime, graph_model = choose_runtime(settings.run, schedule), workspace.artifact("graph_model")
    graph = read_decoder_card(workspace) if model.scene_graph else None
    if graph and (graph.model, graph.recipe, graph.segments) != (
        model,
        recipe,
        settings.clip.segments,
    ):
        raise InputError(
            "artifacts/graph_model was trained with other settings or features. "
            "Run `dvc repro train_graph` first."
        )
    decoder = load_decoder(graph, graph_model, runtime.device) if graph else None

    stored = StoredFeatures(workspace, recipe, encoder, settings.clip.segments)
    splits = [stored.features.locate(read_split(workspace, n), n, display) for n in FITTED_SPLITS]
    answers = answer_list(splits[0].questions)
    corpus, (train, val) = stored.gather(splits, answers, runtime.device)
    torch.manual_seed(schedule.seed)
    sizes = stored.sizes(model.width if graph else 0, len(answers))
    network = build_answerer(model, schedule, sizes, own)
    inputs = (
        repr((model, schedule, encoder)),
        [code, CODE],
        cache.digest_all(graph_model / DECODER_FILE) if graph else None,
        cache.digest_all(workspace.artifact(TRAINING_FILE)),
        [stored.features.fingerprint(split.recordings) for split in splits],
        [[(q.question, q.answer) for q in split.questions] for split in splits],
    )
    task = AnswerTask(network, decoder, corpus, train, val, runtime, schedule.together)
    run = fit_resumably(task, schedule, runtime, inputs, curves, display)

    reads, shuffle = reads_graphs(model, schedule), graph.shuffle if graph else None
    found = [consult_graphs(workspace, s.questions, shuffle) if reads else [] for s in splits]
    torch.manual_seed(schedule.seed)
    judge = train_judge(answers, found[0], train.answer)
    if len(val.answer):
        probabilities = predict(network, decoder, corpus, val, runtime)
        judge = calibrated(judge, probabilities, found[1], val.answer)
    instruments = settings.annotate.vocabulary.instruments
    scope, exemplars = scope_of(splits[0], splits[1], instruments, stored.features)
    card = AnswerModelCard(
        model=model,
        settings=schedule,
        widths=stored.features.widths,
        text_widths=stored.text_widths,
        answers=answers,
        sampling=settings.clip.sampling,
        features=with_whole_paths(settings.features),
        recipe=recipe,
        text_encoder=encoder,
        decoder=graph,
        run=run,
        network_code=code,
        annotator=settings.annotate.shareable if judge.arbiter else None,
        pooling=judge.pooling,
        scope=scope,
    )
    if decoder:
        save_weights(decoder, folder / DECODER_FILE)
    if judge.arbiter:
        save_weights(judge.arbiter, folder / ARBITER_FILE)
    (folder / EXEMPLARS_FILE).write_bytes(save({"looks": exemplars.half()}))
    save_weights(network, folder / ANSWERER_FILE)
    write_record(card, folder / CARD_FILE)
