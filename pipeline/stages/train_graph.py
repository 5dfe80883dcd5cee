"""Stage `train_graph`: fit the scene-graph decoder, on the training split's videos only."""

from shrike_avqa.pipeline.data.cards import CARD_FILE, DECODER_FILE, GraphModelCard
from shrike_avqa.pipeline.data.recipe import recipe_of
from shrike_avqa.pipeline.data.splits import read_split
from shrike_avqa.pipeline.fitting.feature_set import FeatureSet
from shrike_avqa.pipeline.fitting.graph import train_decoder
from shrike_avqa.pipeline.fitting.networks import save_weights
from shrike_avqa.pipeline.work.display import Display
from shrike_avqa.pipeline.work.executor import Executor
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import write_record


def run(workspace: Workspace, display: Display, _: Executor) -> None:
    """Write graph_model/."""
    settings, folder = workspace.settings, workspace.artifact("graph_model")
    if not settings.model.scene_graph:
        display.say("train_graph: model.scene_graph is false, so there is no decoder to fit")
        write_record(GraphModelCard(decoder=None), folder / CARD_FILE)
        return
    recipe = recipe_of(settings.features, settings.clip)
    features = FeatureSet(workspace.made("extract", "features"), recipe)

    def videos(split: str) -> set[str]:
        located = features.locate(read_split(workspace, split), split, display)
        return {recording.picture for recording in located.recordings}

    curves = workspace.artifact("curves", "train_graph")
    decoder, card = train_decoder(
        workspace, features, videos("train"), videos("val"), curves, display
    )
    save_weights(decoder, folder / DECODER_FILE)
    write_record(GraphModelCard(decoder=card), folder / CARD_FILE)
