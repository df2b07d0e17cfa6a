"""The examples and the manual's snippets run, and its links and lists are whole."""

import re
import runpy
import shlex
from pathlib import Path

import numpy as np
import pytest
import typer
from sklearn.datasets import load_digits

import boltztune as bt
from boltztune.cli.app import app

pytestmark = pytest.mark.usefixtures("in_empty_folder")

ROOT = Path(__file__).parents[1]
LOOK_UP = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PAGES = [*LOOK_UP, ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/tutorials/*.md"))]
COMMANDS = typer.main.get_command(app).commands


def example(name):
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


def test_features_classify_well():
    assert example("features")["accuracy"] > 0.88


def test_filled_gaps_beat_the_means():
    names = example("fill_gaps")
    assert names["error"] < 0.8 * names["baseline"]


def test_outliers_score_low():
    assert example("outliers")["auc"] > 0.75


def test_generated_digits_have_the_datas_correlations():
    samples, X = example("generate")["samples"], load_digits().data > 7
    pairs = np.triu_indices(64, 1)
    assert np.corrcoef(np.cov(samples.T)[pairs], np.cov(X.T)[pairs])[0, 1] > 0.4
    assert Path("generated.png").read_bytes().startswith(b"\x89PNG")


def test_few_labels_classify_well():
    assert example("classify")["accuracy"] > 0.85


def test_an_own_model_is_compared_in_under_sixty_lines():
    assert len((ROOT / "examples" / "own_model.py").read_text("utf-8").splitlines()) < 60
    scores = example("own_model")["main"](runs=1, n_trials=5)
    assert len(scores) == 4
    assert (scores["test_score"] < scores["baseline_test"]).all()


@pytest.mark.parametrize("page", LOOK_UP, ids=lambda page: page.name)
def test_snippets_run(page):
    """Python blocks of a page share their names. Commands are only parsed."""
    text, names = page.read_text(encoding="utf-8"), {"__name__": "snippet"}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.S | re.M):
        exec(compile(block, page.name, "exec"), names)
    shell = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.S | re.M)).replace("\\\n", "")
    for line in re.findall(r"^boltztune (.*)", shell, re.M):
        name, *arguments = shlex.split(line, comments=True)
        COMMANDS[name].make_parser(typer.Context(COMMANDS[name])).parse_args(arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_reference_lists_every_name_command_and_flag():
    text = (ROOT / "docs" / "reference.md").read_text("utf-8")
    flags = {flag for x in COMMANDS.values() for p in x.params for flag in p.opts if "--" in flag}
    expected = [*bt.__all__, *COMMANDS, *flags]
    assert [name for name in expected if not re.search(rf"`{name}\b", text)] == []


def test_each_equation_links_to_its_function():
    page = ROOT / "docs" / "equations.md"
    links = re.findall(r"\[`([\w.]+)`\]\(([^)]+)\)", page.read_text("utf-8"))
    assert len(links) > 10
    for name, path in links:
        source = (page.parent / path).read_text("utf-8")
        assert all(re.search(rf"(def|class) {part}\b", source) for part in name.split(".")), name
