"""Small workspaces that need no download, and the commands that users run in them."""

import json
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

from shrike_avqa.pipeline.work.display import Display, Terminal
from shrike_avqa.pipeline.work.executor import Executor
from shrike_avqa.pipeline.workspace.create import create_workspace
from shrike_avqa.pipeline.workspace.paths import Workspace
from shrike_avqa.pipeline.workspace.settings import (
    preset_changes,
    preset_settings,
    write_params,
)

TINY_CLIP = {
    "embed_dim": 24,
    "quick_gelu": True,
    "vision_cfg": {"image_size": 48, "layers": 4, "width": 32, "head_width": 8, "patch_size": 8},
    "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 16, "heads": 2, "layers": 2},
}
TINY_NETWORK = {
    "model.width": 16,
    "model.heads": 2,
    "train_graph.epochs": 2,
    "train_graph.layers": 1,
    "train_answer.epochs": 2,
    "train_answer.experts": 3,
}


def default_settings(**changes):
    """params.yaml's settings; `model__width=8` changes model.width."""
    dotted = {key.replace("__", "."): value for key, value in changes.items()}
    return preset_settings("paper", dotted)


def build_tiny_clip(folder: Path, seed: int = 0) -> Path:
    """CLIP with random weights, in open_clip's layout."""
    import open_clip
    import torch
    from safetensors.torch import save_file

    torch.manual_seed(seed + 1)  # With 0, it sees no instrument in any picture.
    weights = open_clip.CLIP(**TINY_CLIP).state_dict()
    for name, weight in weights.items():
        if name.endswith("bias"):
            weight.normal_(0, 0.1)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(weights, folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": TINY_CLIP}))
    return folder


def tiny_annotator(clip: Path) -> dict[str, str]:
    """The settings for `zero_shot` with the tiny CLIP, and a tiny OWL-ViT that lies beside it."""
    if not (folder := clip.with_name(f"{clip.name}_detector")).exists():
        import torch
        from tokenizers import Tokenizer, models, pre_tokenizers
        from transformers import OwlViTConfig, OwlViTForObjectDetection, PreTrainedTokenizerFast

        tower = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
        tower["num_hidden_layers"] = 1
        config = OwlViTConfig(
            text_config=tower
            | {
                "vocab_size": 257,
                "max_position_embeddings": 48,
                "bos_token_id": 1,
                "eos_token_id": 2,
            },
            vision_config=tower | {"image_size": 32, "patch_size": 8},
            projection_dim=16,
        )
        with torch.random.fork_rng():
            torch.manual_seed(0)
            network = OwlViTForObjectDetection(config)
            for layer in (*network.class_head.modules(), *network.box_head.modules()):
                getattr(layer, "reset_parameters", lambda: None)()
        network.box_head.dense2.bias.data[2:] = 3  # so that two or three people fill a frame
        network.class_head.logit_shift.bias.data += 9  # each of whom surely has an instrument
        network.save_pretrained(folder)
        letters = ["<pad>", *sorted(pre_tokenizers.ByteLevel.alphabet())]
        bytewise = Tokenizer(models.BPE({letter: n for n, letter in enumerate(letters)}, []))
        bytewise.pre_tokenizer = pre_tokenizers.ByteLevel()
        PreTrainedTokenizerFast(tokenizer_object=bytewise, pad_token="<pad>").save_pretrained(
            folder
        )
    return {"annotate.model": str(clip), "annotate.detector": str(folder)}


def make_workspace(root: Path, clip: Path, videos: int = 8, changes=None) -> Path:
    """The demo in small, with the tiny CLIP as encoder and annotator. No stage has run."""
    from shrike_avqa.pipeline.synthesis.generate import generate

    tiny = {"features.vision": str(clip), **tiny_annotator(clip), **TINY_NETWORK}
    workspace = create_workspace(root, preset_changes(["demo"]) | tiny | (changes or {}))
    generate(workspace, None, videos, 0, Display())
    return root


def copy_workspace(source: Path, target: Path) -> Path:
    return shutil.copytree(source, target, symlinks=True)


def set_params(root: Path, changes) -> None:
    write_params(root / "params.yaml", changes, root / "params.yaml")


def run_stages(root: Path, *stages: str) -> None:
    """In this process and without DVC, which spares each stage's imports."""
    from shrike_avqa.pipeline.stages.runner import run_stage

    for stage in stages:
        run_stage(stage, Workspace.open(root), Terminal(), Executor(root))


def run(*command, cwd: Path, ok: bool = True, env=None) -> subprocess.CompletedProcess:
    """A command as a user runs it. `.said` is all that it printed."""
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=1200,
    )
    done.said = done.stdout + done.stderr
    assert (done.returncode == 0) == ok, done.said
    assert "Traceback" not in done.said, done.said
    return done


def wait_until(condition, seconds: float = 240) -> None:
    """Poll. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)


def outputs(root: Path, *folders: str) -> dict[str, bytes]:
    """The bytes of every file in these folders of artifacts/."""
    paths = (path for folder in folders for path in (root / "artifacts" / folder).rglob("*"))
    files = (path for path in paths if path.is_file() and path.name != ".gitignore")
    return {str(path.relative_to(root)): path.read_bytes() for path in files}


def repro(root: Path, *arguments, **options) -> tuple[list[str], str]:
    """The stages that `dvc repro` ran, less `stamp`, which always runs; and all that it said."""
    done = run("dvc", "repro", *arguments, cwd=root, **options)
    return re.findall(r"Running stage '(?!stamp)(\w+)'", done.stdout), done.said


def stale(root: Path, *stages: str) -> set[str]:
    """The stages that `dvc status` would run again, less `stamp`."""
    return set(json.loads(run("dvc", "status", "--json", *stages, cwd=root).stdout)) - {"stamp"}
