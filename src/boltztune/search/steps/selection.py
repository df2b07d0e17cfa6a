"""Choosing the winner among the trials, and telling its gain from luck.

The best of many noisy trials is partly lucky in its seed, and on few validation rows in those too.
So it is paired with the first guess again, with new seeds, and on small data with other rows.
"""

import math
import statistics
from collections.abc import Sequence
from typing import NamedTuple

from boltztune.results.records import Trial
from boltztune.search.evaluator import warnings_silenced
from boltztune.search.loop import rank
from boltztune.search.one_search import Search
from boltztune.search.recipes import pairwise
from boltztune.search.runner import Runner

_SPARES = 4  # next in line, should the best values diverge under a new seed
_MOST_ROUNDS, _FIRST_ROUNDS = 4, 2
_TRIALS_PER_ROUND = 10
_SHARE_OF_TIMEOUT = 0.12
_CLEAR = 6  # standard errors, after which further rounds would change nothing


class PairedTest(NamedTuple):
    """``gain`` is the challenger's, as a share of the guess's loss; None if one of them failed."""

    guess: int
    challenger: int
    n_rounds: int
    is_cross_validated: bool
    gain: float | None
    stderr: float | None  # None after a single round
    challenger_wins: bool


def select(
    search: Search, run: Runner, trials: Sequence[Trial], guess: Trial | None
) -> tuple[list[Trial], PairedTest | None]:
    """Return the winner and its spares, and the test if the guess had a challenger."""
    search.on_step("Choosing the winner")
    usable = trials if any(trial.status == "done" for trial in trials) else run.trials
    ranked = rank(usable, search.objective.greater_is_better)
    with warnings_silenced():
        ranked = _with_finalists_rescored(search, run, ranked)
        if guess is None or guess.status != "done" or guess.number == ranked[0].number:
            return ranked, None
        test = confirm(search, run, guess, ranked[0])
    others = [trial for trial in ranked if trial.number != guess.number]
    return ranked if test.challenger_wins else [guess, *others], test


def confirm(search: Search, run: Runner, guess: Trial, challenger: Trial) -> PairedTest:
    affordable = len(run.trials) / _TRIALS_PER_ROUND
    if search.task.is_timed:
        seconds = _SHARE_OF_TIMEOUT * search.seconds_to_train * run.workers.count()
        affordable = seconds / (guess.seconds + challenger.seconds)
    n_rounds = max(int(min(affordable, _MOST_ROUNDS)), 1)
    n_folds = search.objective.n_other_folds if n_rounds > 1 else 0

    def scores(trials: Sequence[Trial], turns: range) -> list[float]:
        requests = [
            search.request("confirm", trial.params, turn, fold=n_folds and 1 + turn % n_folds)
            for turn in turns
            for trial in trials
        ]
        return [training.score for training in run.train(requests)]

    if n_rounds == 1:  # nothing has selected the guess's own score, so it serves
        own, rival = [guess.score], scores([challenger], range(1))
        return PairedTest(guess.number, challenger.number, 1, False, *_verdict(search, own, rival))
    for n_made in (_FIRST_ROUNDS, n_rounds):
        both = scores([guess, challenger], range(n_made))
        gain, stderr, wins = _verdict(search, both[::2], both[1::2])
        if gain is None or abs(gain) > _CLEAR * (stderr or 0):
            break
    return PairedTest(guess.number, challenger.number, n_made, n_folds > 0, gain, stderr, wins)


def _verdict(
    search: Search, own: Sequence[float], rival: Sequence[float]
) -> tuple[float | None, float | None, bool]:
    n_own_failed, n_rival_failed = (sum(map(math.isnan, scores)) for scores in (own, rival))
    if n_own_failed or n_rival_failed:
        return None, None, n_rival_failed < n_own_failed
    # Each gain is a share of the same loss, so that an easy fold does not count for more.
    usual = statistics.fmean(own)
    gains = [search.objective.gain(usual, usual + y - x) for x, y in zip(own, rival, strict=True)]
    gain = statistics.fmean(gains)
    stderr = statistics.stdev(gains) / math.sqrt(len(gains)) if len(gains) > 1 else None
    return gain, stderr, gain > (stderr or 0)


def _with_finalists_rescored(search: Search, run: Runner, ranked: list[Trial]) -> list[Trial]:
    # These trials are long, and their estimates of log Z are seldom fooled.
    is_sure = search.algorithm == "ptt" or search.recipe is pairwise.RECIPE
    finalists = ranked[: 1 if is_sure else search.objective.n_finalists]
    if len(finalists) > 1:
        finalists += [trial for trial in _early_leaders(ranked) if trial not in finalists]
        again = run.train([search.trial_request(x.number, x.params, "rescore") for x in finalists])
        scores = (-math.inf if made.error else made.score for made in again)
        rescored = [x._replace(score=score) for x, score in zip(finalists, scores, strict=True)]
        finalists = rank(rescored, search.objective.greater_is_better)
    chosen = {trial.number for trial in finalists}
    return finalists + [trial for trial in ranked if trial.number not in chosen][:_SPARES]


def _early_leaders(ranked: list[Trial]) -> list[Trial]:
    """Return the first trial, and the best of the first eighth, quarter and half.

    A long search may fill the top ranks with models that only fool its quick estimate.
    """
    numbers = sorted(trial.number for trial in ranked)
    ends = [numbers[0], *(numbers[(len(numbers) - 1) // part] for part in (8, 4, 2))]
    leaders = (next(trial for trial in ranked if trial.number <= end) for end in ends)
    return list({trial.number: trial for trial in leaders}.values())
