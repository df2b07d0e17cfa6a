import base64
import csv
import json
import os
import re
import shutil
import string
import subprocess
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from sklearn.datasets import load_digits

import boltztune as bt
from boltztune.cli.app import run
from boltztune.reports import answer
from boltztune.studies.published import published
from tests.reports.folders import CHECKSUM, ladder, write_folder

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "error::UserWarning")

STACKS = [("dbn", 1, "cd"), ("dbn", 2, "cd"), ("dbm", 2, "pcd")]
HOSTILE = [
    "<script>",
    "[/red]",
    "$x_{",
    "=1+1",
    r"a|b *c* \input{x} 50% #1 & ~^",
    "数据 $a$ www.x.org",
]


class Page(HTMLParser):
    """The text, tags and pictures of some HTML."""

    def __init__(self, html):
        super().__init__()
        self.pieces, self.tags, self.pictures = [], set(), []
        self.feed(html)
        self.text = " ".join(" ".join(self.pieces).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        if tag == "img":
            self.pictures.append(dict(attributes))

    def handle_data(self, data):
        if self.lasttag != "style":
            self.pieces.append(data)

    def plots(self, title):
        """Return the words in each plot of that title. Parsing proves it well-formed."""
        sources = (picture["src"] for picture in self.pictures if picture["alt"] == title)
        trees = (ElementTree.fromstring(base64.b64decode(s.partition(",")[2])) for s in sources)
        return [[text.strip() for text in tree.itertext() if text.strip()] for tree in trees]


def page_of(folder):
    page = Page(bt.write_report(folder).read_text(encoding="utf-8"))
    assert not re.search(r"\b(nan|inf|None)\b", page.text, re.IGNORECASE)
    return page


def tune_folder(folder, score=0.2, **options):
    return write_folder(
        folder, lambda _: score, **{"mode": "tune", "optimizers": ["auto"], "runs": 1} | options
    )


def table(folder, name):
    return (folder / "tables" / name).read_text(encoding="utf-8")


def test_a_tune_opens_with_the_answer_and_ends_with_how_to_repeat_it(tmp_path):
    page = page_of(tune_folder(tmp_path))
    assert answer(tmp_path) == (
        "The RBM (cd) tuned on toy has a test reconstruction error of 0.2000, 60% below the "
        "baseline's 0.5000. The search (auto) took 12 trials and 1.5 s."
    )
    assert page.text.index(answer(tmp_path)) < 40
    assert "1 of 12 trials failed. The most common cause: diverged" in page.text
    assert "0.001 to 1, log scale" in page.text
    assert re.search(f"boltztune compare toy Seed 41 .* numpy .* {CHECKSUM}$", page.text)
    assert {picture["alt"] for picture in page.pictures} == {
        *("Validation reconstruction error", "learning_rate", "choice"),
        *("Layer 1: error", "Layer 1: log pseudo-likelihood"),
        *("An image above its reconstruction", "A filter"),
    }
    assert all(picture["src"].startswith("data:") for picture in page.pictures)
    assert {"0.01", "0.1"} <= set(page.plots("learning_rate")[0])
    scores = pd.read_csv(tmp_path / "tables" / "scores.csv").set_index("rows")
    assert scores.loc["test"].tolist() == [0.2, 0.5]


@pytest.mark.parametrize(
    ("score", "options", "expected"),
    [
        (0.6, {"image_shape": (4, 5, 3)}, "0.6000, no better than the baseline's 0.5000"),
        (0.9, {"objective": "accuracy"}, "accuracy of 0.9000, against the baseline's 0.5"),
        (0.2, {"has_test": False}, "validation reconstruction error of 0.2100, 59% below"),
        (
            "unfinished",
            {},
            "After 5 of 12 trials, the best validation reconstruction error is 0.32",
        ),
        ("unstarted", {}, "no result after 0 trials"),
        ("failed", {}, "no result after 12 trials. 12 of 12 trials failed"),
    ],
)
def test_the_answer_of_a_tune(tmp_path, score, options, expected):
    assert expected in page_of(tune_folder(tmp_path, score, **options)).text


def test_a_comparison_marks_the_best_and_its_ties_in_every_format(tmp_path):
    page = page_of(write_folder(tmp_path, ladder))
    assert answer(tmp_path) == (
        "On toy, a with RBM (cd) leads, with a mean test reconstruction error of 0.2000, 60% below "
        "the baseline's 0.5000. It is significantly better than c (also after Holm's correction), "
        "but not than b."
    )
    assert "▲ 0.008 Holm 0.023 r +1.00" in page.text  # 2 / 2^8, times three pairs
    assert "baseline 0.5000" in page.text
    assert re.findall(r"\*\*(.*?)\*\*", table(tmp_path, "scores.md")) == ["0.2000", "0.2005"]
    assert re.findall(r"textbf{(.*?)}", table(tmp_path, "scores.tex")) == ["0.2000", "0.2005"]
    scores = pd.read_csv(tmp_path / "tables" / "scores.csv")
    assert scores["mean"].tolist() == pytest.approx([0.2, 0.2005, 0.3005])
    assert scores["best_or_tied"].tolist() == [True, True, False]
    assert scores[["n_trials", "n_failed", "seconds"]].iloc[0].tolist() == [12, 1, 1.5]
    ranks = pd.read_csv(tmp_path / "tables" / "ranks.csv")
    assert ranks["mean_rank"].tolist() == [1.5, 1.5, 3]


def test_a_higher_accuracy_leads(tmp_path):
    write_folder(tmp_path, ladder, objective="accuracy")
    assert "c with RBM (cd) leads" in answer(tmp_path)
    assert "significantly better than b and a" in answer(tmp_path)


def test_all_ties(tmp_path):
    page = page_of(write_folder(tmp_path, lambda _: 0.25))
    assert "All optimizers have the same mean" in page.text
    tests = pd.read_csv(tmp_path / "tables" / "significance.csv")
    assert tests[["effect_size", "p_value", "p_holm"]].to_numpy().tolist() == [[0, 1, 1]] * 3
    assert pd.read_csv(tmp_path / "tables" / "ranks.csv")["p_value"].tolist() == [1] * 3


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        (1, "With 1 run, no difference can reach significance"),
        (3, "With 3 runs, no difference can reach significance"),
        (6, "no difference can stay significant after Holm's correction for 3 pairs"),
    ],
)
def test_few_runs_are_said_to_be_too_few(tmp_path, runs, expected):
    assert expected in page_of(write_folder(tmp_path, ladder, runs=runs)).text


def test_one_optimizer_compares_the_models(tmp_path):
    page = page_of(write_folder(tmp_path, ladder, models=STACKS[:2], optimizers=["c"]))
    assert "significantly better than DBN (2 layers, cd)." in page.text
    assert len(page.plots("DBN (2 layers, cd), by evaluations")) == 1


def test_an_unfinished_study_reports_what_it_has(tmp_path):
    def patchy(key):
        if key.dataset == "later" or key.optimizer == "b":
            return "unstarted"
        return (
            {3: "unfinished", 4: "failed"}.get(key.run, ladder(key))
            if key.optimizer == "a"
            else ladder(key)
        )

    page = page_of(write_folder(tmp_path, patchy, datasets=["toy", "later"], runs=4))
    assert "unfinished: 17 of 24 searches remain" in page.text
    assert "1 of 24 searches failed, and are left out here. The first cause: diverged" in page.text
    assert "a 0.2000 ± 0.0000 2 runs b – c 0.3005" in page.text


def test_a_study_without_any_result(tmp_path):
    page = page_of(write_folder(tmp_path, lambda _: "unfinished"))
    assert "No search has a result yet; 24 are planned" in page.text


def test_a_reproduction_shows_published_beside_measured(tmp_path):
    printed = published("metaheuristic-dbm").set_index(
        ["dataset", "kind", "layers", "algorithm", "optimizer"]
    )
    folder = write_folder(
        tmp_path,
        lambda key: 1.02 * printed["test_score"].get(key[:5], 0.1),
        mode="reproduce",
        settings={"paper": "metaheuristic-dbm", "protocol": "matched"},
        datasets=["semeion", "mnist"],
        models=STACKS[:1],
        optimizers=["ihs", "jade", "mine"],
        runs=2,
        budget=lambda key: 5 if key.optimizer == "ihs" else 9,
    )
    page = page_of(folder)
    assert re.search(r"mnist the constant [\d.]+ 2 2 ", page.text)
    assert re.search(r"ihs 0\.197\d+ ± 0\.0+ \[0\.19359 ± 0\.0014\]", page.text)
    assert "unequal budgets, from 5 to 9" in page.text
    assert "Passos and Papa" in page.text


def hostile_study(folder):
    options = {"variable": "<script>", "choices": HOSTILE[:4], "command": "x </dd><script>\x1b[31m"}
    return write_folder(
        folder, lambda key: 0.2, datasets=HOSTILE[2:4], optimizers=HOSTILE, runs=1, **options
    )


def test_users_text_stays_text(tmp_path):
    page = page_of(hostile_study(tmp_path))
    assert "script" not in page.tags
    assert r"x </dd><script>\x1b[31m" in page.text
    assert set(HOSTILE) <= set(page.pieces)
    assert {"<scrip…", "[/red]", "$x_{", "=1+1"} <= set(page.plots("choice")[0])

    renderer = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    for name in ("scores", "significance", "ranks"):
        rendered = Page(renderer.render(table(tmp_path, f"{name}.md")))
        assert set(HOSTILE) <= set(rendered.pieces)
        assert rendered.tags <= {"h3", "p", "table", "thead", "tbody", "tr", "th", "td", "strong"}

        latex = table(tmp_path, f"{name}.tex")
        for escaped in (
            r"\textless{}script",
            "{[}/red{]}",
            r"\$x\_\{",
            r"\textbackslash{}input\{x\} 50\% \#1 \&",
        ):
            assert escaped in latex
        assert len(re.findall(r"(?<!\\){", latex)) == len(re.findall(r"(?<!\\)}", latex))

        cells = {
            cell for row in csv.reader(table(tmp_path, f"{name}.csv").splitlines()) for cell in row
        }
        assert "'=1+1" in cells
        assert not any(cell.startswith("=") for cell in cells)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex on the PATH")
def test_latex_compiles_whatever_the_names(tmp_path):
    names = [*HOSTILE[:-1], string.punctuation, "*é"]
    bt.write_report(
        write_folder(
            tmp_path, lambda key: names.index(key.optimizer), datasets=["a_%"], optimizers=names
        )
    )
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{graphicx}\begin{document}"
        r"\input{tables/scores}\input{tables/significance}\input{tables/ranks}\end{document}"
    )
    command = ["pdflatex", "-halt-on-error", "-draftmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, input=b"", timeout=120)
    assert done.returncode == 0, done.stdout[-800:]


def test_users_text_stays_text_in_a_tune(tmp_path, capsys):
    options = {"variable": "=1+1", "choices": ["\x00\x1b", "数据 $a$"], "error": "<script>"}
    page = page_of(tune_folder(tmp_path, datasets=["[/red]\x1b"], objective="$x_{", **options))
    assert "script" not in page.tags
    assert {r"\x00\x1b", "数据 $a$"} <= set(page.plots("choice")[0])
    assert "'=1+1" in table(tmp_path, "parameters.csv")
    assert run(["report", str(tmp_path)]) == 0
    assert r"on [/red]\x1b has a test $x_{ of 0.2000" in capsys.readouterr().out


def test_a_report_repeats_itself_and_changes_neither_the_study_nor_matplotlib(tmp_path):
    folder = tune_folder(tmp_path / "study")
    stored = (folder / "study.sqlite").read_bytes()
    first = bt.write_report(folder).read_bytes()
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30}):
        assert bt.write_report(folder, tmp_path / "elsewhere").read_bytes() == first
        assert matplotlib.rcParams["font.size"] == 30
    assert (folder / "study.sqlite").read_bytes() == stored


def test_a_real_layerwise_search(tmp_path):
    model, out = bt.DBN(n_components=(32, 24), n_iter=10, batch_size=10), tmp_path / "tune"
    rows = load_digits().data[:600] / 16
    space = {"learning_rate": bt.Float(0.1, 0.5, log=True)}
    result = bt.tune(model, rows, space=space, n_trials=6, layerwise=True, out=out, n_jobs=1)
    page = page_of(out)
    assert f"{result.validation_score:.4g}" in answer(out)
    assert {picture["alt"] for picture in page.pictures} >= {
        *("layer1__learning_rate", "layer2__learning_rate"),
        *("Layer 1: error", "Layer 2: log pseudo-likelihood"),
    }


def test_the_command(tmp_path, capsys):
    assert run(["report", str(tmp_path)]) == 2
    assert "there is no study.sqlite here" in capsys.readouterr().err
    write_folder(tmp_path, ladder)
    assert run(["report", str(tmp_path), "--out", str(tmp_path / "study.sqlite")]) == 2
    assert "a file is in the way" in capsys.readouterr().err
    assert run(["report", str(tmp_path), "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert printed == {"report": str(tmp_path / "report.html"), "answer": answer(tmp_path)}


# The report allows no script, so a page around it measures it, in frames of two widths.
PROBE = """<iframe src="report.html" width="360"></iframe>
<iframe src="report.html" width="1300"></iframe>
<script>onload = () => document.body.textContent = JSON.stringify(
  [...document.querySelectorAll("iframe")].map(({contentDocument: page}) => ({
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    drawn: [...page.images].map(image => image.naturalWidth > 0),
    scripts: page.scripts.length,
    opening: page.querySelector("p").textContent,
  })))</script>"""


def test_chromium_draws_every_picture_and_fits_the_page_to_any_width(tmp_path):
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        pytest.skip("needs chromium on the PATH")
    n_pictures = len(page_of(hostile_study(tmp_path)).pictures)
    (tmp_path / "probe.html").write_text(PROBE)
    flags = [
        *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
        *("--disable-background-networking", "--disable-component-update"),
        *("--allow-file-access-from-files", f"--user-data-dir={tmp_path / 'profile'}"),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]
    command = [chromium, *flags, "--dump-dom", (tmp_path / "probe.html").as_uri()]
    dom = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    expected = {
        "overflow": 0,
        "drawn": [True] * n_pictures,
        "scripts": 0,
        "opening": answer(tmp_path),
    }
    assert json.loads(Page(dom.stdout).text) == [expected] * 2


def test_holes_in_the_grid_and_failed_trials_are_pointed_out(tmp_path):
    write_folder(tmp_path, ladder, datasets=["one", "two"], optimizers=["a", "b"])
    whole = page_of(tmp_path).text
    assert "32 of the finished searches' 384 trials failed" in whole
    assert "holes" not in whole and "Over 2 data sets" in whole
    write_folder(tmp_path, ladder, datasets=["one"], optimizers=["c"])
    ragged = page_of(tmp_path).text
    assert "The grid has holes" in ragged and "Over 2 data sets" not in ragged
