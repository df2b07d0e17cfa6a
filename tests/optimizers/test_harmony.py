import numpy as np
import pytest
from scipy import stats

from tests.optimizers.helpers import ask, assert_share, cube, reject, rejected, started


def gaps_to_memory(optimizer, candidates):
    """Each coordinate's signed distance from the nearest value in its column of the memory."""
    gaps = candidates[:, None] - optimizer.points
    return np.take_along_axis(gaps, np.abs(gaps).argmin(axis=1)[:, None], axis=1)[:, 0]


def test_hs_recalls_each_variable_from_a_row_of_its_own():
    optimizer = started("hs", hmcr=1, par=0)
    matches = rejected(optimizer, 500)[:, None] == optimizer.points
    assert matches.any(axis=1).all()
    assert_share(matches.all(axis=2).any(axis=1), 5**-3)
    assert_share(matches[:, 4], 1 / 5)


def test_hs_copies_adjusts_and_draws_in_the_right_shares():
    optimizer = started("hs", hmcr=0.7, par=0.7, bw=1e-7)
    gaps = gaps_to_memory(optimizer, rejected(optimizer, 1500))
    adjusted = (gaps != 0) & (np.abs(gaps) <= 1e-7)
    assert_share(gaps == 0, 0.21)
    assert_share(adjusted, 0.49)
    assert_share(gaps[adjusted] > 0, 0.5)


def test_only_a_strictly_better_harmony_replaces_the_last_of_the_worst():
    optimizer = started("hs", values=[1, 9, 2, 9, 3])
    for value, expected in ((9, [1, 9, 2, 9, 3]), (8, [1, 9, 2, 8, 3])):
        candidate = ask(optimizer)[0]
        optimizer.tell([value])
        assert optimizer.values.tolist() == expected
    assert (optimizer.points[3] == candidate).all()


def test_the_papers_absolute_bandwidth_pushes_values_onto_the_bounds():
    optimizer = started("hs@paper", space=cube(4, 0.1, 0.9))
    assert_share(np.isin(rejected(optimizer, 1500), [0.1, 0.9]), 0.7 * 0.7 * 0.96)


def test_ihs_schedules():
    optimizer = started("ihs@paper", n_trials=55)
    rejected(optimizer, 24)
    assert (optimizer.par, optimizer.bw) == pytest.approx((0.4, 3.1623), abs=1e-4)
    rejected(optimizer, 25)
    assert (optimizer.par, optimizer.bw) == pytest.approx((0.7, 1))


def test_ghs_copies_from_the_best():
    options = {"hmcr": 1, "par_min": 1, "par_max": 1, "values": [3, 1, 2, 4, 5]}
    same, anywhere = (started("ghs", source=source, **options) for source in ("same", "any"))
    assert (rejected(same, 20) == same.points[1]).all()
    candidates = rejected(anywhere, 200)
    assert np.isin(candidates, anywhere.points[1]).all()
    assert_share(candidates == anywhere.points[1], 1 / 4)


def test_nghs_mirrors_the_worst_through_the_best_and_always_replaces_it():
    optimizer = started("nghs", [[0.6] * 2000, [0.5] * 2000], pm=0)
    candidate = ask(optimizer)[0]
    assert stats.kstest(candidate, stats.uniform(0.5, 0.2).cdf).pvalue > 1e-4
    optimizer.tell([1e9])
    assert optimizer.values.tolist() == [0, 1e9]
    assert (optimizer.points[1] == candidate).all()


def test_sghs_learns_from_accepted_candidates_only():
    optimizer = started("sghs", lp=5)
    rejected(optimizer, 5)
    assert (optimizer.hmcr_mean, optimizer.par_mean) == (0.98, 0.9)
    for value in (-1, -2):
        optimizer.ask()
        accepted = optimizer.hmcr, optimizer.par
        optimizer.tell([value])
        rejected(optimizer, 3)
        assert (optimizer.hmcr_mean, optimizer.par_mean) != accepted
        reject(optimizer)
        assert (optimizer.hmcr_mean, optimizer.par_mean) == accepted


def test_sghs_narrows_for_half_the_search():
    optimizer = started("sghs@paper", n_trials=105)
    widths = [(optimizer.bw, reject(optimizer))[0] for _ in range(100)]
    assert [widths[t - 1] for t in (25, 50, 100)] == pytest.approx([0.45, 0, 0])


def test_psf_hs_rates_come_from_the_tags_after_the_rehearsal():
    optimizer = started("psf-hs", space=2)
    rejected(optimizer, 14)
    # The first column is memory, pitch, pitch, random, memory. The second is all random.
    optimizer.was_recalled[:, 0] = [1, 1, 1, 0, 1]
    optimizer.was_retuned[:, 0] = [0, 1, 1, 0, 0]
    assert optimizer.rates() == (0.5, 0.5)
    reject(optimizer)
    assert np.array(optimizer.rates()).tolist() == [[0.8, 0.05], [0.5, 0.5]]


def test_psf_hs_tags_follow_their_row():
    optimizer = started("psf-hs", space=40, values=[1, 2, 9, 3, 4], bw=1e-7)
    reject(optimizer)
    assert not optimizer.was_recalled.any()
    gaps = gaps_to_memory(optimizer, ask(optimizer))[0]
    optimizer.tell([0])
    assert (optimizer.was_recalled[2] == (np.abs(gaps) <= 1e-7)).all()
    assert (optimizer.was_retuned[2] == (optimizer.was_recalled[2] & (gaps != 0))).all()
    assert optimizer.was_recalled.any(axis=1).tolist() == [False, False, True, False, False]


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("qhs", {"par": 0}),
        ("ghs:quaternion", {}),
        ("psf-hs:quaternion", {"par": 0, "rehearsal": 99}),
    ],
)
def test_blocks_are_recalled_intact(name, params):
    optimizer = started(name, hmcr=1, **params)
    blocks = rejected(optimizer, 50).reshape(-1, 1, 4)
    assert (blocks == optimizer.points.reshape(-1, 4)).all(axis=2).any(axis=1).all()


@pytest.mark.parametrize(("name", "is_shared"), [("qhs@paper", True), ("qhs", False)])
def test_the_pitch_shift_is_shared_by_a_block_in_the_paper_preset(name, is_shared):
    optimizer = started(name, [[0.5] * 4], space=1, hmcr=1, par=1, bw=0.1)
    assert ((np.ptp(rejected(optimizer, 50), axis=1) == 0) == is_shared).all()
