import shutil

import pytest

from tests.pipeline.report import awkward as recipe
from tests.workspaces import copy_workspace, run, run_stages, set_params


@pytest.fixture(scope="session")
def awkward(tmp_path_factory, tiny_clip, environment):
    """With its report. Tests only read it."""
    return recipe.build(tmp_path_factory.mktemp("awkward") / "workspace", tiny_clip)


@pytest.fixture
def changed(awkward, tmp_path):
    """A copy of `awkward` to change."""
    return copy_workspace(awkward, tmp_path / "workspace")


@pytest.fixture(scope="session")
def graphless(awkward, tmp_path_factory):
    """No scene graph, and no validation split."""
    root = copy_workspace(awkward, tmp_path_factory.mktemp("graphless") / "workspace")
    set_params(root, {"model.scene_graph": False, "data.val": None})
    run_stages(root, *recipe.LATER_STAGES)
    return root


@pytest.fixture(scope="session")
def imported(awkward, tmp_path_factory):
    """Imported features, one file of them damaged, and no videos at all."""
    root = copy_workspace(awkward, tmp_path_factory.mktemp("imported") / "workspace")
    run("shrike", "export", "features", root / "data" / "exported", cwd=root)
    next((root / "data" / "exported").glob(f"*/{recipe.LONG}.npy")).write_text("damaged")
    for path in [*root.glob("data/videos/*.mp4"), *root.glob("corrections/*.json")]:
        path.unlink()
    changes = {"features.imported": True, "data.features": "data/exported"}
    changes |= {"model.token_geometry": False, "model.loudness": False}
    set_params(root, changes | {"model.scene_graph": False})
    run_stages(root, "clip", "annotate", "extract", *recipe.LATER_STAGES)
    return root


@pytest.fixture(scope="session")
def explained(awkward, graphless, tmp_path_factory):
    """What `ask --explain --compare --json` printed, and its page."""
    page = tmp_path_factory.mktemp("explained") / "new" / "why.html"
    video = awkward / "data" / "videos" / f"{recipe.MARKUP}.mp4"
    options = ["--json", "--explain", page, "--compare", graphless / "artifacts" / "answer_model"]
    return run("shrike", "ask", video, recipe.QUESTION, "How many?", *options, cwd=awkward), page


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    # With none on the PATH, Playwright looks for the one that `playwright install` fetches.
    path = shutil.which("chromium") or shutil.which("google-chrome")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def tab(chromium):
    """A page that fails its test if it logs, throws, alerts, or asks for what is not on disk."""
    page, faults = chromium.new_page(), []

    def requested(request):
        if not request.url.startswith(("file:", "data:")):
            faults.append(request.url)

    page.on("request", requested)
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error.stack))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield page
    injected = page.locator("img[src=x]").count()
    page.close()
    assert (faults, injected) == ([], 0)
