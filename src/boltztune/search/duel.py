"""Telling a gain from luck, before ``auto`` leaves its first guess.

The best of many noisy trials is partly lucky in its seed, and on few validation rows in those too.
So it meets the guess again, with new seeds, and on small data with other rows for the scores.
"""

import math
import statistics
from concurrent.futures import Future
from typing import NamedTuple

from boltztune._seeds import derive_seed
from boltztune.results.records import Trial
from boltztune.search.bench import Bench, Order
from boltztune.search.one_search import Search
from boltztune.search.workers import Workers

_MOST_ROUNDS, _FIRST_ROUNDS = 4, 2
_TRIALS_PER_ROUND = 10
_SHARE_OF_TIMEOUT = 0.12
_CLEAR = 6  # standard errors, after which further rounds would change nothing


class Duel(NamedTuple):
    """``gain`` is the challenger's, as a share of the guess's loss; None if one of them failed."""

    guess: int
    challenger: int
    n_rounds: int
    is_cross_validated: bool
    gain: float | None
    stderr: float | None  # None after a single round
    challenger_wins: bool


def hold_duel(search: Search, workers: Workers, guess: Trial, challenger: Trial) -> Duel:
    n_rounds = _count_rounds(search, workers, guess, challenger)
    n_folds = search.objective.n_other_folds if n_rounds > 1 else 0

    def submit(trial: Trial, turn: int) -> Future[float]:
        order = Order(search.params_at(trial.params), derive_seed(search.seed, "duel", turn))
        return workers.submit(Bench.fold_score, order, n_folds and 1 + turn % n_folds)

    if n_rounds == 1:  # nothing has selected the guess's own score, so it serves
        pairs = [(guess.score, workers.result(submit(challenger, 0)))]
        return _verdict(search, guess, challenger, pairs, False)
    pairs = []
    for turns in (range(_FIRST_ROUNDS), range(_FIRST_ROUNDS, n_rounds)):
        futures = [(submit(guess, turn), submit(challenger, turn)) for turn in turns]
        pairs += [(workers.result(one), workers.result(other)) for one, other in futures]
        duel = _verdict(search, guess, challenger, pairs, n_folds > 0)
        if duel.gain is None or abs(duel.gain) > _CLEAR * (duel.stderr or 0):
            break
    return duel


def _count_rounds(search: Search, workers: Workers, guess: Trial, challenger: Trial) -> int:
    if search.course is None or search.task.timeout is None:
        affordable = len(search.trials) / _TRIALS_PER_ROUND
    else:
        seconds = _SHARE_OF_TIMEOUT * search.task.timeout * workers.count()
        affordable = seconds / (guess.seconds + challenger.seconds)
    return max(int(min(affordable, _MOST_ROUNDS)), 1)


def _verdict(
    search: Search,
    guess: Trial,
    challenger: Trial,
    pairs: list[tuple[float, float]],
    is_cross_validated: bool,
) -> Duel:
    setting = guess.number, challenger.number, len(pairs), is_cross_validated
    n_failures = [sum(map(math.isnan, scores)) for scores in zip(*pairs, strict=True)]
    if any(n_failures):
        return Duel(*setting, None, None, n_failures[1] < n_failures[0])
    # Each gain is a share of the same loss, so that an easy fold does not count for more.
    usual = statistics.fmean(one for one, _ in pairs)
    gains = [search.objective.gain(usual, usual + other - one) for one, other in pairs]
    gain = statistics.fmean(gains)
    stderr = statistics.stdev(gains) / math.sqrt(len(gains)) if len(gains) > 1 else None
    return Duel(*setting, gain, stderr, gain > (stderr or 0))
