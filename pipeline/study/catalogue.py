"""What each study varies. `paper` figures are the paper's overall accuracies, in percent."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from shrike_avqa.annotation.backends.registry import describe
from shrike_avqa.errors import InputError
from shrike_avqa.models.settings import SHRIKE
from shrike_avqa.pipeline.scoring.paper import RECIPE
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.settings import load_settings, preset_changes


class Variant(NamedTuple):
    """One row of a study: changes to the workspace's settings, and the stage that scores them."""

    label: str
    changes: Mapping[str, Any]
    paper: float | Mapping[str, float] | None = None  # or by test set
    stage: str = "evaluate"
    subset: bool = False  # on the seeded subset of the videos


class Study(NamedTuple):
    """`axis` names the number that the labels give, for a study that is drawn as a curve."""

    title: str
    variants: Sequence[Variant]
    axis: str = ""


class Choices(NamedTuple):
    """What the user may choose of a study."""

    values: Sequence[int] = ()
    annotators: Sequence[Mapping[str, Any]] = ()  # each as changes to the `annotate` section
    untrained: bool = False  # `table4` reads the answers off each annotator's graphs


NAMES = ("table2", "table3", "table4", "table7", "figure5", "figure6", "ave", "controls", "plus")


def find_study(name: str, choices: Choices, workspace: Workspace) -> Study:
    """The study called `name`. A user's own network has no figures in the paper."""
    study, settings = _of_shrike(name, choices, workspace), workspace.settings.train_answer
    if name in ("table3", "figure5", "figure6") and not settings.is_own:  # of the paper's network
        rows = [
            v._replace(changes={**v.changes, "train_answer.network": SHRIKE})
            for v in study.variants
        ]
        return study._replace(variants=rows)
    if not settings.is_own or name == "ave" or choices.untrained:
        return study
    if name in ("figure5", "figure6", "plus"):
        raise InputError(f"{name} varies parts of SHRIKE, and the network is {settings.network}.")
    rows = _GRAPH_OR_NOT if name == "table3" else [*study.variants]
    return Study(f"{study.title}; {settings.network}", [row._replace(paper=None) for row in rows])


def _of_shrike(name: str, choices: Choices, workspace: Workspace) -> Study:
    if name not in NAMES:
        raise InputError(f"There is no study {name!r}. Choose from {', '.join(NAMES)}.")
    if choices.untrained and name != "table4":
        raise InputError("--untrained is for table4 alone.")
    if name == "table4":
        return _table4(choices, workspace.root / "params.yaml")
    if name == "table2":
        return _table2(workspace.question_files)
    if name == "figure5":
        counts = choices.values or (1, 3, 5, 7, 9)
        return _curve("Figure 5: the number of experts", "experts", counts, {7: 78.14})
    if name == "figure6":
        counts = choices.values or (2, 4, 6, 8, 10, 12)
        return _curve("Figure 6: triplets chosen a segment", "top_k", counts, {8: 77.69, 10: 78.14})
    return _FIXED[name]


def _curve(title: str, setting: str, values: Sequence[int], paper: Mapping[int, float]) -> Study:
    variants = [Variant(str(n), {f"train_answer.{setting}": n}, paper.get(n)) for n in values]
    return Study(title, variants, axis=setting)


def _table4(choices: Choices, params: Path) -> Study:
    paper = {"openbmb/MiniCPM-o-2_6": (69.83, 40.00), "Qwen/Qwen2.5-Omni-7B": (69.76, None)}
    trained: list[Variant] = []
    direct = []
    for changes in ({}, *(choices.annotators or [{"backend": "transformers"}])):
        # Another back end has its own default model, and not the one that the workspace names.
        whole = ({"model": None, "revision": None} if "backend" in changes else {}) | dict(changes)
        dotted = {f"annotate.{key}": value for key, value in whole.items()}
        info = describe(load_settings(params, dotted).annotate)
        name = f"{info.model} ({info.backend})"
        as_annotator, alone = paper.get(info.model, (None, None))
        if choices.untrained:  # They are numbered, since two may differ in their prompts alone.
            trained.append(
                Variant(
                    f"{len(trained) + 1}. Read off {name}", dotted, None, "read_graphs", subset=True
                )
            )
            continue
        trained.append(Variant(f"Graphs by {name}", dotted, as_annotator, subset=True))
        if info.backend != "zero_shot":
            direct.append(Variant(f"{name} alone, on all videos", dotted, alone, "answer_directly"))
    return Study("Table 4: annotators", [*trained, *direct[:1]])


def _parts(label: str, scene_graph: bool, expert: str, paper: float | None) -> Variant:
    return Variant(label, {"model.scene_graph": scene_graph, "train_answer.expert": expert}, paper)


def _table2(folder: Path) -> Study:
    paper = {"bias": (77.33, 74.44), "balance": (76.97, 76.45)}
    tests = {kind: f"test_{kind}" for kind in paper}
    variants = []
    for kind, figures in paper.items():
        # Not every copy of v2.0 has validation files, and those that do name them differently.
        val = next(
            (n for n in (f"val_{kind}", f"{kind}_valid") if any(folder.glob(f"{n}.*"))), None
        )
        files = {"data.train": f"train_{kind}", "data.val": val, "data.tests": tests}
        variants.append(
            Variant(f"Trained on {kind}", files, dict(zip(tests, figures, strict=True)))
        )
    return Study("Table 2: MUSIC-AVQA v2.0", variants)


_PLUS = preset_changes(["plus"])
_B32 = {"features.vision": "ViT-B-32-quickgelu", "features.pretrained": "openai"}
_GRAPH_OR_NOT = [
    Variant("No graph", {"model.scene_graph": False}),
    Variant("Graph", {"model.scene_graph": True}),
]
_FIXED = {
    "table3": Study(
        "Table 3: scene graph and experts",
        [
            _parts("No graph, MLP", False, "mlp", 76.43),
            _parts("No graph, KAN", False, "kan", 77.33),
            _parts("Graph, MLP", True, "mlp", 77.56),
            _parts("Graph, MLP of the KAN's size", True, "wide_mlp", None),
            _parts("Graph, KAN", True, "kan", 78.14),
        ],
    ),
    "table7": Study(
        "Table 7: the CLIP encoder",
        [Variant("As set (paper: ViT-L/14)", {}, 78.14), Variant("ViT-B/32", _B32, 76.36)],
    ),
    "ave": Study(
        "Section 4.7: event localisation on AVE, with our own small network",
        [
            Variant("No graph", {"model.scene_graph": False}, None, "localise_events"),
            Variant("Graph", {"model.scene_graph": True}, 78.61, "localise_events"),
        ],
    ),
    "controls": Study(
        "Controls",
        [
            Variant("Whole model", {}, 78.14),
            Variant("Shuffled graphs", {"train_graph.shuffle": True}),
            Variant("No graphs", {"model.scene_graph": False}),
            Variant("No sound", {"model.sound": False}),
            Variant("No picture", {"model.picture": False}),
        ],
    ),
    "plus": Study(
        "The plus preset",
        [
            Variant("The paper's model", {key: RECIPE[key] for key in _PLUS}, 78.14),
            Variant("plus", _PLUS),
        ],
    ),
}
