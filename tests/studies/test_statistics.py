import itertools

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from boltztune.studies.statistics import Results, friedman, holm, runs_needed, signed_rank

pytestmark = pytest.mark.filterwarnings("error")


def results(test, validation=None, greater_is_better=False):
    """``test`` maps an optimizer, or (optimizer, layers), to its score in each run."""
    rows = []
    for name, scores in test.items():
        optimizer, layers = name if isinstance(name, tuple) else (name, 1)
        for run, score in enumerate(scores, 1):
            seen = validation[name] if validation else score
            rows.append(("toy", "dbn", layers, "cd", optimizer, run, score, seen))
    columns = ["dataset", "kind", "layers", "algorithm", "optimizer", "run"]
    frame = pd.DataFrame(rows, columns=[*columns, "test_score", "validation_score"])
    shared = {"objective": "x", "baseline_test": 1.0, "baseline_validation": 1.0}
    return Results(frame.assign(greater_is_better=greater_is_better, **shared))


def names(entries):
    return "".join(entry.optimizer for entry in entries)


@pytest.mark.parametrize(
    "gains",
    [[3], [0, 0, 2], [1, 2, 3], [1, -2, 3, 4, 5, 6, -7, 8], [1, 1, -1, 2, 0, 3, 3, 0, 5], [1, -1]],
)
def test_small_samples_match_the_enumeration_of_all_signs(gains):
    changed = np.array([gain for gain in gains if gain])
    ranks = stats.rankdata(abs(changed))
    sums = np.array(list(itertools.product([-1, 1], repeat=len(ranks)))) @ ranks
    observed = np.sign(changed) @ ranks
    expected = observed / ranks.sum(), np.mean(abs(sums) >= abs(observed))
    assert signed_rank(np.array(gains, float)) == pytest.approx(expected)


@pytest.mark.parametrize("n_runs", [6, 14, 20, 60])
@pytest.mark.parametrize("decimals", [0, 9])
def test_p_values_are_those_of_scipys_defaults(n_runs, decimals):
    gains = np.random.default_rng(n_runs).normal(0.5, 2, n_runs).round(decimals)
    assert signed_rank(gains)[1] == pytest.approx(stats.wilcoxon(gains).pvalue)


def test_holm():
    assert holm([0.04, 0.01, 0.03, 0.005, 0.9]) == pytest.approx([0.09, 0.04, 0.09, 0.025, 0.9])
    assert holm([0.7, 0.6]).tolist() == [1, 1]


@pytest.mark.parametrize("n_tests", [1, 3, 66])
def test_runs_needed_are_just_enough_for_a_clean_sweep(n_tests):
    n = runs_needed(n_tests)
    enough, too_few = (stats.wilcoxon(np.arange(1, runs + 1)).pvalue for runs in (n, n - 1))
    assert n_tests * enough < 0.05 <= n_tests * too_few


def test_runs_are_paired_by_number_and_missing_ones_are_left_out():
    splits = np.array([5.0, 1, 9, 3, 7, 2, 8, 4])
    worse = splits + np.linspace(0.01, 0.02, 8)
    worse[0] = np.nan
    contest = results({"a": splits, "b": worse}).between_optimizers
    assert contest.tests[tuple(contest.entries)] == (7, 1, 2 / 2**7, 2 / 2**7)


@pytest.mark.parametrize(("greater_is_better", "leaders"), [(False, "ab"), (True, "c")])
def test_leaders(greater_is_better, leaders):
    wobble = np.array([1, -2, 3, -4, 5, -6, 7, 8]) / 100
    scores = {"c": 2 + wobble, "b": 1 + wobble, "a": np.ones(8)}
    assert names(results(scores, None, greater_is_better).between_optimizers.leaders) == leaders


def test_three_runs_show_neither_a_difference_nor_a_tie():
    contest = results({"a": [1, 2, 3], "b": [11, 13, 15]}).between_optimizers
    assert (contest.beaten, names(contest.leaders)) == ([], "a")


def test_all_ties_give_no_nan():
    tied = results({name: [0.0] * 8 for name in "abc"})
    assert set(tied.between_optimizers.tests.values()) == {(8, 0, 1, 1)}
    assert names(tied.between_optimizers.leaders) == "abc"
    ranks = friedman([tied])
    assert (ranks.mean_ranks.tolist(), ranks.p_value) == ([2, 2, 2], 1)


def test_rounding_errors_are_no_differences():
    assert not results({"a": [0.3] * 8, "b": [0.1 + 0.2] * 8}).between_optimizers.beaten


def test_the_best_model_is_chosen_without_the_test_rows():
    test = {("a", 1): [1, 1], ("a", 2): [9, 9], ("b", 1): [5, 5]}
    contest = results(test, {("a", 1): 2, ("a", 2): 1, ("b", 1): 3}).between_optimizers
    assert [(e.optimizer, e.model.layers) for e in contest.ranked] == [("b", 1), ("a", 2)]


def test_friedman_uses_complete_blocks():
    ranks = friedman([results({"a": [1, 1, 1, 2, 9], "b": [2, 2, 3, 1, 0], "c": [3, 3, 2, 3]})])
    assert ranks.mean_ranks.to_dict() == {"a": 1.25, "b": 2, "c": 2.75}
    # The statistic is 4.5, with two degrees of freedom.
    assert (ranks.n_blocks, ranks.p_value) == (4, pytest.approx(np.exp(-4.5 / 2)))
