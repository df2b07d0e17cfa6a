"""Protein families: FASTA in and out, weights by identity, and couplings."""

import gzip
import io

import numpy as np
import pandas as pd
import pytest

import boltztune as bt
from tests.cli.helpers import command, refusal, result

SMALL = ">>one a note\nACDEF\nGHIK-\n>two\nACDEFaa.GHLLX\n\n>three\nWWWWWGHIK-*\n"


def write(folder, text, name="family.fasta"):
    (folder / name).write_bytes(text.encode())
    return folder / name


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    """Independent sites, except that the second and the eighth go together."""
    letters = np.random.default_rng(0).choice(list("ACD-"), (600, 9))
    letters[:, 7] = pd.Series(letters[:, 1]).map(dict(zip("ACD-", "KLMN", strict=True)))
    text = "".join(f">s{number}\n{''.join(row)}\n" for number, row in enumerate(letters))
    return write(tmp_path_factory.mktemp("family"), text)


@pytest.mark.parametrize("name", ["a.fasta", "a.txt", "a.fa.gz"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_alignment_is_read_without_its_insertions(tmp_path, name, newline):
    path = write(tmp_path, SMALL.replace("\n", newline), name)
    if name.endswith(".gz"):
        path.write_bytes(gzip.compress(path.read_bytes()))
    table = bt.read_table(path)
    assert list(table.values.sum(axis=1)) == ["ACDEFGHIK-", "ACDEFGHLL-", "WWWWWGHIK-"]
    assert list(table.row_names) == ["one a note", "two", "three"]
    assert list(table.weights) == [0.5, 0.5, 1]  # the first two share exactly 80%
    assert bt.read_table(path, weights=False).weights is None


def test_the_weights_follow_their_definition(family):
    table = bt.read_table(family)
    letters = table.values.to_numpy(str)
    expected = 1 / ((letters[:, None] == letters).mean(2) >= 0.8).sum(1)
    assert expected.min() < 1
    np.testing.assert_allclose(table.weights, expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (">a\nACD\n>b\nAC\n", "line 3: the sequence 'b' has 2 sites, but the first has 3"),
        (">a\nACD\n>b\n", "line 3: the sequence 'b' has no sites"),
        (">a\nACD\n>b\nacdef\n", "lower case marks insertions"),
        ("; a comment\n", "no sequences"),
        ("", "empty"),
        ("ACD\n>a\nACD\n", "line 1: letters before the first name"),
        (">a\nACD\n>b\nA1D\n", "line 4: '1' is no residue"),
    ],
)
def test_a_broken_alignment_is_refused(capsys, tmp_path, text, message):
    assert message in refusal(capsys, "tune", write(tmp_path, text), "--out", tmp_path / "run")


def test_from_a_family_to_contacts_and_new_sequences(capsys, family, tmp_path):
    run, new, picture = tmp_path / "run", tmp_path / "new.fasta", tmp_path / "map.png"
    budget = "--trials", 1, "--timeout", 3
    found = result(capsys, "tune", family, "--objective", "likelihood", *budget, "--out", run)
    assert found["best_params"]["algorithm"] == "ptt"
    assert found["validation_score"] > found["baseline_validation"] + 0.7 * np.log(4)

    pairs = pd.read_csv(io.StringIO(command(capsys, "couplings", run, "--separation", 5).out))
    assert len(pairs) == 10
    assert list(pairs.iloc[0, :2]) == ["site_2", "site_8"]
    assert pairs["coupling"][0] > 3 * pairs["coupling"][1]
    command(capsys, "couplings", run, "--out", picture)
    assert picture.read_bytes().startswith(b"\x89PNG")
    assert "Lower --separation" in refusal(capsys, "couplings", run, "--separation", 9)

    command(capsys, "sample", run, "--count", 200, "--out", new)
    drawn = bt.read_table(new).values
    assert drawn.shape == (200, 9)
    assert (drawn["site_2"] + drawn["site_8"]).isin(["AK", "CL", "DM", "-N"]).mean() > 0.9


def test_the_weights_reach_the_training(capsys, tmp_path):
    """One sequence in 300 copies counts as much as one of 100 others."""
    letters = np.random.default_rng(0).choice(list("ACDE"), (100, 20))
    sequences = ["W" * 20] * 300 + ["".join(row) for row in letters]
    path = write(tmp_path, "".join(f">s\n{sequence}\n" for sequence in sequences))
    for flag, share in ("--weights", 0.01), ("--no-weights", 0.75):
        untrained = "--n-iter", 0, "--set", "init_scale=0", "--test", 0
        command(capsys, "train", path, flag, *untrained, "--out", tmp_path / flag)
        drawn = bt.load(tmp_path / flag).sample(500, burn_in=4, random_state=0)
        assert (drawn == "W").to_numpy().mean() == pytest.approx(share, abs=0.04)


def test_couplings_follow_their_definition():
    rng = np.random.default_rng(0)
    X = np.eye(3)[rng.integers(3, size=(50, 4))].reshape(50, 12)
    visible = [f"categorical:{name}" for name in "abcd" for _ in range(3)]
    rbm = bt.RBM(5, visible=visible, n_iter=0, init_scale=1, random_state=0).fit(X)
    hidden, weights = rbm.transform(X), rbm.components_
    blocks = (weights.T * (hidden * (1 - hidden)).mean(0) @ weights).reshape(4, 3, 4, 3)
    shares = X.mean(0).reshape(4, 3)
    first, second = shares[:, :, None, None], shares[None, None]
    blocks -= (first * blocks).sum(1, keepdims=True)
    blocks -= (second * blocks).sum(3, keepdims=True)
    norms = np.sqrt((3 * np.sqrt(first * second) * blocks**2).sum((1, 3))) * (1 - np.eye(4))
    expected = (norms - np.outer(norms.mean(1), norms.mean(1)) / norms.mean()) * (1 - np.eye(4))
    found = rbm.couplings(X)
    assert list(found.index) == list(found.columns) == list("abcd")
    np.testing.assert_allclose(found, expected, atol=1e-5)
