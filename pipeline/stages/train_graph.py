"""Stage `train_graph`: fit the scene-graph decoder, on the training split's videos only."""

from safetensors.torch import save_file

from shrike_avqa.pipeline.data.encoded import read_split
from shrike_avqa.pipeline.data.recipe import recipe_of
from shrike_avqa.pipeline.monitor import Monitor
from shrike_avqa.pipeline.training.cards import CARD_FILE, DECODER_FILE, GraphModelCard
from shrike_avqa.pipeline.training.feature_set import FeatureSet
from shrike_avqa.pipeline.training.graph_training import train_decoder
from shrike_avqa.pipeline.training.samples import locate
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.record import write_record


def run(workspace: Workspace, monitor: Monitor) -> None:
    """Write graph_model/."""
    settings, folder = workspace.settings, workspace.artifact("graph_model")
    if not settings.model.scene_graph:
        monitor.say("train_graph: model.scene_graph is false, so there is no decoder to fit")
        write_record(GraphModelCard(decoder=None), folder / CARD_FILE)
        return
    recipe = recipe_of(settings.features, settings.clip)
    features = FeatureSet(workspace.made("extract", "features"), recipe)

    def videos(split: str) -> set[str]:
        located = locate(read_split(workspace, split), features, split, monitor)
        return {recording.picture for recording in located.recordings}

    curves = workspace.artifact("curves", "train_graph")
    decoder, card = train_decoder(
        workspace, features, videos("train"), videos("val"), curves, monitor
    )
    save_file(decoder.state_dict(), folder / DECODER_FILE)
    write_record(GraphModelCard(decoder=card), folder / CARD_FILE)
