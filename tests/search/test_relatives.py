"""An alignment's relatives are held out together."""

import numpy as np
import pandas as pd
import pytest
from scipy.sparse.csgraph import connected_components

import boltztune as bt
from boltztune.models import generative
from boltztune.search.data.splitter import Splitter
from boltztune.tables import Dataset
from boltztune.tables.alignments import clusters_of, whole_clusters

LETTERS = np.array(list("ACDEFGHIKLMNPQRSTVWY"))


def family(n_founders, n_copies, n_changes=2, n_sites=20):
    """Each founder's copies follow each other."""
    rng = np.random.default_rng(0)
    codes = rng.integers(20, size=(n_founders, n_sites)).repeat(n_copies, axis=0)
    for row in codes:
        row[rng.choice(n_sites, n_changes, replace=False)] = rng.integers(20, size=n_changes)
    return pd.DataFrame(LETTERS[codes], columns=[f"site_{x + 1}" for x in range(n_sites)])


def founders(rows, n_copies=5):
    return set(rows // n_copies)


def numbered(frame):
    """The weights tell the rows apart, wherever they go."""
    return bt.Table(frame, weights=1.0 + np.arange(len(frame)))


def numbers(rows):
    return rows.weights.astype(int) - 1


@pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
def test_the_test_score_is_possible_for_new_founders(tmp_path):
    path = tmp_path / "family.fasta"
    path.write_text("".join(f">x\n{''.join(row)}\n" for row in family(100, 5).to_numpy()))
    space = {"n_components": 12, "n_iter": bt.Int(30, 40), "algorithm": "pcd"}
    options = {"objective": "likelihood", "n_trials": 2, "test": 0.2, "random_state": 0}
    result = bt.tune(bt.RBM(), bt.read_table(path), space=space, **options)
    # There is nothing to learn, and a model that has tried is worse by far more than chance.
    assert result.test_score < -20 * np.log(20)


def test_clusters_are_those_of_all_pairs():
    frame = family(30, 4, n_changes=6).sample(frac=1, random_state=0)
    shared = (frame.to_numpy()[:, None] == frame.to_numpy()).sum(2)
    _, expected = connected_components(shared >= (20 + shared.mean()) / 2)
    assert 30 < expected.max() < 110
    np.testing.assert_array_equal(clusters_of(frame), expected)


def test_other_tables_have_no_clusters():
    frame = family(10, 2)
    for values in (frame.add_prefix("x"), frame + "a", frame == "A", frame.to_numpy()):
        assert clusters_of(values) is None


@pytest.mark.parametrize("seed", range(3))
def test_no_founder_is_in_two_parts_of_a_split_or_a_fold(seed):
    split = Splitter.of(Dataset(numbered(family(100, 5, n_changes=4)))).split(bt.RBM(), seed)
    for own in (split, split.fold(1), split.fold(4)):
        parts = [numbers(x.rows) for x in (own.train, own.valid, own.test)]
        assert list(map(len, parts)) == [320, 80, 100]
        assert sum(len(founders(x)) for x in parts) == 100
    assert not founders(numbers(split.valid.rows)) & founders(numbers(split.fold(1).valid.rows))


@pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
def test_early_stopping_watches_other_founders(monkeypatch):
    table, parts, data = numbered(family(40, 5)), [], generative.Data
    monkeypatch.setattr(generative, "Data", lambda *rows: parts.append(rows) or data(*rows))
    rbm = bt.RBM(2, n_iter=1, algorithm="cd", early_stopping=True, visible="auto")
    for fit in (
        lambda: rbm.fit(table.values, sample_weight=table.weights),
        lambda: rbm.fit(Splitter.of(Dataset(table), 0, 0).split(rbm, 0).full.rows),
    ):
        fit()
        assert [len(founders(numbers(rows))) for rows in parts[-1]] == [36, 4]


@pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
def test_one_giant_cluster_is_cut_at_its_weakest_links():
    frame = pd.concat([family(1, 60, n_changes=2)] * 2, ignore_index=True)
    with pytest.warns(bt.BoltztuneWarning, match="one cluster of relatives"):
        split = Splitter.of(Dataset(numbered(frame))).split(bt.RBM(), 0)
    assert 10 <= len(split.test.rows) <= 24  # a fifth of the rows outside the largest cluster
    assert not set(numbers(split.test.rows) % 60) & set(numbers(split.full.rows) % 60)


@pytest.mark.filterwarnings("ignore:Column")
def test_many_copies_of_one_sequence_leave_most_of_the_others_for_training():
    frame = family(101, 1).iloc[np.r_[:100, [100] * 300]]
    split = Splitter.of(Dataset(numbered(frame)), validation=0).split(bt.RBM(), 0)
    assert len(split.test.rows) == 20
    assert numbers(split.test.rows).max() < 100


@pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
@pytest.mark.parametrize(("n_founders", "n_copies"), [(1, 20), (2, 10), (3, 1), (3, 7)])
def test_the_least_of_families_have_rows_in_every_part(n_founders, n_copies):
    table = numbered(family(n_founders, n_copies, n_changes=0))
    split = Splitter.of(Dataset(table)).split(bt.RBM(), 0)
    assert all(len(part.rows) for part in (split.train, split.valid, split.test))


def test_every_class_keeps_rows_for_training():
    labels, rng = np.arange(60) // 20, np.random.default_rng(0)
    for clusters in (labels, np.arange(60) // 10):
        is_held = whole_clusters(clusters, 30, rng, labels)
        assert is_held.sum() == 30
        assert set(labels[~is_held]) == {0, 1, 2}
