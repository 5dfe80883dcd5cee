"""What the SHRIKE paper reports. These figures are the paper's; none was measured here."""

import json
from collections.abc import Mapping
from operator import attrgetter

from shrike_avqa.annotation.backends.registry import describe
from shrike_avqa.annotation.schema import short_name
from shrike_avqa.pipeline.scoring.accuracy import OVERALL, Tally
from shrike_avqa.pipeline.workspace.settings import Settings

# SHRIKE's row of Table 1, in percent, on MUSIC-AVQA's test split.
TABLE_1 = {
    "Audio/Counting": 85.84,
    "Audio/Comparative": 68.01,
    "Audio": 79.27,
    "Visual/Counting": 85.30,
    "Visual/Location": 86.86,
    "Visual": 86.09,
    "Audio-Visual/Existential": 80.26,
    "Audio-Visual/Counting": 79.05,
    "Audio-Visual/Location": 72.72,
    "Audio-Visual/Comparative": 66.76,
    "Audio-Visual/Temporal": 69.83,
    "Audio-Visual": 74.00,
    OVERALL: 78.14,
}
_TEST_QUESTIONS = {"Audio": 1611, "Visual": 2422, "Audio-Visual": 5096}

# The paper's recipe. It stands apart from params.yaml, which users edit.
RECIPE: dict[str, object] = {
    "clip.steps": 60, "clip.segments": 10, "annotate.sound": True, "annotate.instruments": None,
    "features.vision": "ViT-L-14-quickgelu", "features.tokens": 14, "features.audio": "vggish",
    "features.imported": False, "model.width": 512, "model.scene_graph": True,
    "model.picture": True, "model.sound": True, "model.token_geometry": False,
    "model.loudness": False, "model.standardise": False,
    "train_graph.queries": 12, "train_graph.layers": 3, "train_graph.none_weight": 0.3,
    "train_graph.shuffle": False, "train_graph.epochs": 10, "train_graph.batch_size": 32,
    "train_graph.learning_rate": 1e-4, "train_graph.decay": "step", "train_graph.decay_every": 5,
    "train_answer.network": "shrike", "train_answer.together": 1,
    "train_answer.top_k": 10, "train_answer.experts": 7, "train_answer.expert": "kan",
    "train_answer.epochs": 15, "train_answer.batch_size": 32, "train_answer.learning_rate": 1e-4,
    "train_answer.decay": "step", "train_answer.decay_every": 9,
}  # fmt: skip
_ANNOTATOR = "openbmb/MiniCPM-o-2_6"


def is_music_avqa_test(groups: Mapping[str, Tally]) -> bool:
    """Whether a split has the sizes of MUSIC-AVQA's test split, modality by modality."""
    return all(
        name in groups and groups[name].questions == n for name, n in _TEST_QUESTIONS.items()
    )


def differences_from_paper(settings: Settings) -> list[tuple[str, str, str]]:
    """Each setting that the paper states and that differs here: its name, theirs and ours."""
    pairs = [("annotate.model", _ANNOTATOR, short_name(describe(settings.annotate).model))]
    pairs += [(k, _text(value), _text(attrgetter(k)(settings))) for k, value in RECIPE.items()]
    return [(name, theirs, ours) for name, theirs, ours in pairs if theirs != ours]


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value)
