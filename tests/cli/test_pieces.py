"""Long files and folders of parts give the answers of one small file."""

import gzip
import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal
from pyarrow import feather
from scipy import stats

import boltztune as bt
from boltztune.files.pieces import read_pieces
from boltztune.files.sampling import read_sample
from boltztune.files.writing import TableWriter
from boltztune.running.using import tasks
from tests.cli.helpers import command, refusal, result, survey

pytestmark = pytest.mark.usefixtures("in_empty_folder")
N_ROWS = 1500
READERS = {
    "csv": lambda path: pd.read_csv(path, dtype={"id": str}),
    "parquet": pd.read_parquet,
    "feather": pd.read_feather,
}


@pytest.fixture(scope="module")
def rows():
    return survey(N_ROWS)[1]


@pytest.fixture(scope="module")
def models(rows, tmp_path_factory):
    folder, some = tmp_path_factory.mktemp("models"), rows[:400]
    fitted = {
        "table": bt.Imputer(n_models=2, random_state=0).fit(some),
        "stack": bt.DBN([6, 4], visible="auto", n_iter=3, random_state=0).fit(some),
        "town": bt.RBMClassifier(n_models=1, random_state=0).fit(
            some.drop(columns="town"), some.town
        ),
        "age": bt.RBMRegressor(n_models=1, random_state=0).fit(some.drop(columns="age"), some.age),
    }
    for name, model in fitted.items():
        model.save(folder / f"{name}.safetensors")
    return {name: folder / f"{name}.safetensors" for name in fitted}


def save(frame, name):
    kind = name.rpartition(".")[2]
    if kind == "feather":
        return feather.write_feather(frame.astype({"diet": "category"}), name, chunksize=170)
    return getattr(frame, f"to_{kind}")(name, index=False)


def in_parts(frame, kind, count=3):
    Path("parts").mkdir()
    for number, index in enumerate(np.array_split(np.arange(len(frame)), count)):
        save(frame.iloc[index], f"parts/{number}.{kind}")


def whole_and_in_pieces(capsys, monkeypatch, *arguments, ending):
    facts = []
    for name, size in ("whole", 2**22), ("pieces", 3000):
        monkeypatch.setenv("BOLTZTUNE_MAX_PIECE_BYTES", str(size))
        facts.append(result(capsys, *arguments, "--out", f"{name}.{ending}") | {"out": None})
    for name, fact in facts[0].items():
        assert facts[1][name] == (pytest.approx(fact, 1e-5) if isinstance(fact, float) else fact)
    return f"whole.{ending}", f"pieces.{ending}"


@pytest.mark.parametrize(
    ("name", "model", "flags", "kind", "ending"),
    [
        ("impute", "table", (), "csv", "csv"),
        ("impute", "table", ("--draw",), "csv", "parquet"),
        ("impute", "table", (), "parquet", "parquet"),
        ("impute", "table", (), "feather", "feather"),
        ("impute", "stack", ("--sweeps", 8), "parquet", "csv"),
        ("impute", "stack", ("--sweeps", 8, "--draw"), "csv", "csv"),
        ("score", "table", ("--explain",), "csv", "csv"),
        ("score", "stack", ("--measure", "likelihood"), "feather", "parquet"),
        ("transform", "table", (), "csv", "feather"),
        ("reconstruct", "table", (), "csv", "csv"),
        ("predict", "town", ("--probabilities", "--label", "town"), "parquet", "csv"),
        ("predict", "age", ("--label", "age"), "csv", "csv"),
    ],
)
def test_the_size_of_the_pieces_changes_no_answer(
    capsys, monkeypatch, rows, models, name, model, flags, kind, ending
):
    save(rows, data := f"rows.{kind}")
    files = whole_and_in_pieces(
        capsys, monkeypatch, name, models[model], data, *flags, ending=ending
    )
    whole, pieces = map(READERS[ending], files)
    assert len(list(read_pieces(Path(data)))) > 3
    assert len(whole) == N_ROWS
    # Rounding may swap two rows' ranks, or end their mean field a sweep apart.
    assert_frame_equal(pieces, whole, rtol=1e-4, atol=100 / N_ROWS if name == "score" else 1e-4)


@pytest.mark.parametrize("order", "CF")
def test_an_array_is_filled_in_pieces(capsys, monkeypatch, order):
    rng = np.random.default_rng(0)
    X = rng.integers(2, size=(900, 1)).repeat(6, 1).astype(float)
    bt.RBM(4, random_state=0).fit(X).save("model.safetensors")
    np.save("rows.npy", np.array(np.where(rng.random(X.shape) < 0.2, np.nan, X), order=order))
    arguments = "impute", "model.safetensors", "rows.npy"
    whole, pieces = map(np.load, whole_and_in_pieces(capsys, monkeypatch, *arguments, ending="npy"))
    assert pieces == pytest.approx(whole, abs=1e-5)
    assert (pieces.round() == X).mean() > 0.99


@pytest.mark.parametrize("packs", [False, True])
def test_an_untidy_text_comes_back_with_the_same_bytes(capsys, monkeypatch, rows, models, packs):
    """Cells span lines, the first accent comes late, and totals and a note stand below."""
    remarks = np.resize(['a 5" nail', 'two\r\nlines; "quoted"', "", "x"], N_ROWS)
    frame = rows.assign(remark=remarks).sort_values("town", key=lambda x: x == "San José")
    text = frame.to_csv(index=False, sep=";", decimal=",", lineterminator="\r\n")
    text = text.replace('"a 5"" nail"', 'a 5" nail')
    total = f"Total;;;;;;;;{rows.income.sum():.0f};\r\n"
    content = f"A survey\r\n\r\n{text}{total}\r\nSource: made up\r\n".encode("cp1252")
    with (gzip.open if packs else open)(data := "rows.csv" + ".gz" * packs, "wb") as file:
        file.write(content)
    files = whole_and_in_pieces(capsys, monkeypatch, "impute", models["table"], data, ending="csv")
    whole, pieces = (Path(x).read_bytes() for x in files)
    assert pieces == whole != content
    assert total.encode() in pieces


@pytest.mark.parametrize("word", ["", "Yhteensä", "Total"])
@pytest.mark.parametrize("place", [0, N_ROWS])
@pytest.mark.parametrize("n_summed", [N_ROWS, N_ROWS // 3])
def test_totals_are_those_of_the_whole_file(word, place, n_summed):
    values = np.random.default_rng(0).integers(1, 99, (N_ROWS, 2))
    lines = [f"{'ab'[x % 2]},{x},{y}" for x, y in values]
    lines.insert(place, ",".join(map(str, [word, *values[:n_summed].sum(0)])))
    (path := Path("rows.csv")).write_text("\n".join(["kind,x,y", *lines]), "utf-8")
    pieces = [piece.table.values for piece in read_pieces(path, 1000)]
    assert len(pieces) > 3
    assert sum(map(len, pieces)) == N_ROWS + (n_summed < N_ROWS) == len(bt.read_table(path))


@pytest.mark.parametrize(
    ("cells", "cause"), [("1,y,0", "3 values"), ("1,y,0,true,Oslo,any,1,old,1", "'old' is not")]
)
def test_a_late_bad_row_is_named_and_the_old_output_stays(
    capsys, monkeypatch, rows, models, cells, cause
):
    monkeypatch.setenv("BOLTZTUNE_MAX_PIECE_BYTES", "3000")
    lines = rows.to_csv(index=False).splitlines()
    arguments = "impute", models["table"], "rows.csv", "--out", "a.csv", "--certainty", "b.parquet"
    (data := Path("rows.csv")).write_text("\n".join(lines))
    command(capsys, *arguments)
    before = {x: x.read_bytes() for x in Path().iterdir() if x != data}
    data.write_text("\n".join([*lines[:1200], cells, *lines[1200:]]))
    error = refusal(capsys, *arguments)
    assert "rows.csv, line 1201" in error
    assert cause in error
    assert before == {x: x.read_bytes() for x in Path().iterdir() if x != data}


def test_a_rows_answer_does_not_depend_on_its_neighbours(rows, models):
    imputer = bt.load(models["table"])
    chosen = rows.sample(50, random_state=0)
    assert_frame_equal(imputer.transform(chosen), imputer.transform(rows).loc[chosen.index])


def test_equal_rows_get_draws_of_their_own(rows, models):
    same = rows.iloc[[0] * 300].assign(income=np.nan)
    assert bt.load(models["table"]).model_.impute(same, draw=True).income.nunique() > 250


def test_samples_come_in_blocks_with_new_identifiers(capsys, monkeypatch, models):
    monkeypatch.setattr(tasks, "_CELLS_PER_BLOCK", 1500)
    command(capsys, "sample", models["table"], "--count", 250, "--out", "new.parquet")
    drawn = pd.read_parquet("new.parquet")
    assert len(drawn) == drawn["id"].nunique() == 250
    assert not drawn.drop(columns="id").duplicated().any()


def test_training_takes_a_uniform_sample_and_says_so(monkeypatch):
    pd.DataFrame({"at": np.arange(20_000), "x": 1}).to_csv(path := Path("a.csv"), index=False)
    whole = read_sample(path, 1000)
    monkeypatch.setenv("BOLTZTUNE_MAX_PIECE_BYTES", "3000")
    table = read_sample(path, 1000)
    assert table.values["at"].tolist() == whole.values["at"].tolist() == table.values.index.tolist()
    assert table.notes[-1] == "Using a uniform sample of 1,000 of the 20,000 rows."
    assert stats.kstest(table.values["at"] / 20_000, "uniform").pvalue > 1e-3


def test_a_folder_of_parts_is_trained_on_and_answered_as_one_table(capsys, monkeypatch, rows):
    monkeypatch.setenv("BOLTZTUNE_MAX_TRAINING_ROWS", "200")
    in_parts(rows, "csv")
    assert "200 of the 1,500 rows" in command(capsys, "train", "parts", "--out", "run").err
    save(rows, "rows.csv")
    for data in "parts", "rows.csv":
        command(capsys, "impute", "run", data, "--out", f"{data}-filled.csv")
    assert_frame_equal(*map(pd.read_csv, ("parts-filled.csv", "rows.csv-filled.csv")))


def test_a_bad_part_or_a_stale_one_changes_no_folder(capsys, rows, models):
    in_parts(rows, "csv")
    command(capsys, "impute", models["table"], "parts", "--out", "filled")
    before = pd.read_csv("filled/0.csv")
    save(rows[:9], "parts/0.csv")
    save(rows[:9].assign(age="old"), "parts/2.csv")
    assert "2.csv, line 2" in refusal(capsys, "impute", models["table"], "parts", "--out", "filled")
    assert_frame_equal(pd.read_csv("filled/0.csv"), before)
    Path("parts/2.csv").unlink()
    assert "one of the parts" in refusal(
        capsys, "impute", models["table"], "parts", "--out", "filled"
    )


def test_a_scheduler_needs_folders(capsys, rows, models):
    save(rows, "rows.csv")
    arguments = "impute", models["table"], "rows.csv", "--scheduler", "tcp://127.0.0.1:1"
    assert "works on parts" in refusal(capsys, *arguments)


def test_a_cluster_gives_the_same_parts_though_a_worker_is_killed(capsys, rows, models):
    distributed = pytest.importorskip("distributed")
    in_parts(rows, "parquet", count=10)
    save(rows, "rows.parquet")
    settings = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with distributed.LocalCluster(n_workers=2, **settings) as cluster:
        victim, killed = cluster.workers[0], threading.Event()

        def kill_once_it_works():
            while not cluster.scheduler.workers[victim.worker_address].processing:
                time.sleep(0.01)
            os.kill(victim.pid, signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
            killed.set()

        threading.Thread(target=kill_once_it_works, daemon=True).start()
        there = "--scheduler", cluster.scheduler_address
        for name in "impute", "score":
            command(capsys, name, models["table"], "parts", "--out", name, *there)
            command(capsys, name, models["table"], "rows.parquet", "--out", f"{name}.parquet")
            assert killed.is_set()
            assert_frame_equal(pd.read_parquet(name), pd.read_parquet(f"{name}.parquet"), atol=0.07)
        command(capsys, "sample", models["table"], "--count", 20, "--out", "new", *there)
    assert len(pd.read_parquet("new")) == 20


def test_a_dask_frame_comes_back_as_one(rows, models):
    dask = pytest.importorskip("dask.dataframe")
    lazy = dask.from_pandas(rows, npartitions=3)
    lazy, rows = (
        lazy.map_partitions(lambda x: x[x.index >= 600]),
        rows[600:],
    )  # which leaves a partition empty
    imputer, classifier = bt.load(models["table"]), bt.load(models["town"])
    filled = imputer.transform(lazy)
    assert isinstance(filled, dask.DataFrame)
    assert_frame_equal(filled.compute(), imputer.transform(rows), check_dtype=False)
    scores = imputer.model_.score_samples(lazy).compute()
    assert scores.to_numpy() == pytest.approx(imputer.model_.score_samples(rows), rel=1e-5)
    assert imputer.model_.transform(lazy).compute().index.equals(rows.index)
    chances = classifier.predict_proba(lazy.drop(columns="town")).compute()
    assert list(chances) == ["Oslo", "Rome", "San José"]
    with pytest.raises(bt.InputError, match="Dask DataFrame"):
        bt.Imputer().fit(lazy)


def test_pieces_of_other_types_are_joined_in_one_that_holds_all():

    with TableWriter("a.parquet") as writer:
        writer.add(pd.DataFrame({"n": [1], "mixed": [1], "late": [None]}))
        writer.add(pd.DataFrame({"n": [1.5], "mixed": ["a"], "late": ["b"]}))
    expected = {"n": [1, 1.5], "mixed": ["1", "a"], "late": [None, "b"]}
    assert pa.parquet.read_table("a.parquet").to_pydict() == expected


def test_a_regressor_predicts_with_deviations(capsys, rows):
    save(rows[:300], "rows.csv")
    command(
        capsys, "train", "rows.csv", "--label", "age", "--objective", "prediction", "--out", "run"
    )
    facts = result(capsys, "predict", "run", "rows.csv")
    assert facts["columns"] == ["id", "prediction", "deviation"]
    assert facts["rmse"] < 0.7 * rows.age.std()
    assert "only predicts" in refusal(capsys, "impute", "run", "rows.csv")
