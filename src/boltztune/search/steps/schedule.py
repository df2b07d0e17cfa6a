"""The order of a search's steps, and how ``auto`` spends a timeout that was given alone."""

import math
from collections.abc import Callable, Sequence
from itertools import chain, compress, repeat
from typing import NamedTuple

from boltztune._limits import limit
from boltztune.optimizers.auto import Auto
from boltztune.results.records import Params, Trial
from boltztune.search.evaluator import warnings_silenced
from boltztune.search.loop import rank
from boltztune.search.objectives import Objective
from boltztune.search.one_search import Search
from boltztune.search.pruning import Pruner
from boltztune.search.recipes import pairwise
from boltztune.search.runner import Runner
from boltztune.search.sizes import Growth
from boltztune.search.steps.refit import Outcome, largest, refit, with_members
from boltztune.search.steps.selection import select
from boltztune.search.task import DEFAULT_TRIALS

_LEAST_GAIN = 0.001  # as a share of the loss; less is not worth more trials
_GREAT_GAIN = 0.1  # from a doubling; other values are then better tried at the larger size
_FEWEST_TRIALS_TO_STALL, _ENOUGH_TRIALS = 60, 400
_PROBE_SHARE, _PROBE_EPOCHS = 1 / 8, 12  # of the guess; the probe takes whichever is less
_N_AUDITIONS = 2
_PROBES_FOR_CHECKS = 10  # with time for fewer, the final training is neither rehearsed nor checked
_BEARABLE_COST_OF_FINAL = 2.5  # in trials
# Shares of the timeout.
_USABLE = 0.96  # the test rows take the rest
_LONGEST_GUESS = 1 / 10  # beyond which one long training gains more than a few trials do
_LONGEST_TRIAL, _LONGEST_IF_IT_PAYS = 1 / 25, 1 / 12
_PATIENCE = 0.15  # for which trials go on without a gain, unless there have been enough
_TRIALS_IF_SIZE_PAYS, _TRIALS_OTHERWISE = 0.3, 0.7


class Step(NamedTuple):
    """``gain`` is over the size before, as a share of the loss; None if the training failed."""

    factors: dict[str, float]
    gain: float | None
    is_kept: bool


def timed_search(search: Search, run: Runner) -> Outcome:
    """Search by ptt, unless direct couplings are ahead of it once its first guess has grown."""
    usual, n_before = search.recipe, 0

    def couplings_lead(best: Trial) -> bool:
        nonlocal n_before
        n_before = len(run.trials)
        search.follow(pairwise.RECIPE)
        starts = search.starts(search.variables)[:_N_AUDITIONS]
        rivals = [_try_once(search, run, start) for start in starts]
        search.follow(usual)
        if couplings_fail(best):
            return False
        return rank([best, *rivals], search.objective.greater_is_better)[0].number != best.number

    def couplings_fail(_: Trial) -> bool:
        """pl cannot weigh isolated modes. A training that goes astray shows that there are some."""
        return any(trial.status == "failed" for trial in run.trials[n_before:])

    if search.may_couple:
        for recipe, gives_up in (usual, couplings_lead), (pairwise.RECIPE, couplings_fail):
            search.follow(recipe)
            if outcome := _spend_timeout(search, run, gives_up):
                return outcome
        search.follow(usual)
    outcome = _spend_timeout(search, run, lambda _: False, wasted=run.spent)
    assert outcome is not None
    return outcome


def _try_once(search: Search, run: Runner, point: Params, has_rungs: bool = False) -> Trial:
    pruner = Pruner(search.objective.greater_is_better, has_rungs)  # in which it has no rivals
    return run.search(_OnePoint(point), search.evaluation(), 1, pruner)[0]


def _spend_timeout(
    search: Search, run: Runner, gives_up: Callable[[Trial], bool], wasted: float = 0.0
) -> Outcome | None:
    """Probe, grow, search, confirm, grow again; then one training takes the rest of the time.

    The trials get their share of what earlier attempts have not ``wasted``.
    """
    timeout, sizes = search.seconds_to_train, search.sizes
    growth = Growth(sizes, search.objective)
    # Where trials take a subset, it is the training on all rows that has to fit.
    weight = max(search.cost_of_final / _BEARABLE_COST_OF_FINAL, 1)

    def left() -> float:
        return _USABLE * timeout - run.spent

    def try_once(point: Params) -> Trial:
        return _try_once(search, run, point, search.task.prunes)

    def suits_a_trial(seconds: float, gain: float | None) -> bool:
        may_pay = gain is None or gain >= _GREAT_GAIN
        return weight * seconds <= (_LONGEST_IF_IT_PAYS if may_pay else _LONGEST_TRIAL) * timeout

    def needs_a_check(best: Trial, seconds: float, _: float | None) -> bool:
        """A size within the growth's reach is left to the final training."""
        is_within_reach = left() <= growth.reach * search.cost_of_final * best.seconds
        return not is_within_reach and left() >= seconds * (1 + search.cost_of_final)

    def enlarge(best: Trial, point: Params) -> Trial:
        search.on_step("Training the best values at a larger size")
        with warnings_silenced():
            (made,) = run.train([search.request("enlarge", point)])
        larger = best._replace(params=point, score=made.score, seconds=made.total_seconds)
        return larger._replace(status="failed") if made.error else larger

    guess = sizes.point(search.first_guess(), {})
    search.warm_up(run, guess)
    if "length" in sizes.directions:
        share = min(_PROBE_SHARE, _PROBE_EPOCHS / sizes.epochs(guess))
        probe = _try_once(search, run, sizes.point(guess, {"length": share}))
        if (
            probe.status == "done"
            and weight * sizes.seconds(guess, probe) > _LONGEST_GUESS * timeout
        ):
            is_hurried = left() < _PROBES_FOR_CHECKS * search.cost_of_final * probe.seconds
            if not is_hurried and gives_up(probe):
                return None
            larger = largest(search, run, probe, growth, left, guess, is_hurried=is_hurried)
            outcome = refit(search, run, [probe], larger, is_hurried=is_hurried)
            return with_members(search, run, outcome, [probe], left).with_account(only_guess=True)

    first, steps = grow(
        try_once(guess),
        growth,
        train=lambda _, point: try_once(point),
        may_try=lambda _, seconds, gain: suits_a_trial(seconds, gain),
        may_keep=suits_a_trial,
    )
    factors = {
        x: math.prod(y.factors.get(x, 1) for y in steps if y.is_kept) for x in sizes.directions
    }
    # The probe and the sizes that were dropped would distort the ranking.
    are_rivals = [False] * (len(run.trials) - len(steps) - 1) + [True, *(x.is_kept for x in steps)]
    if gives_up(first):
        return None
    are_rivals += [False] * (len(run.trials) - len(are_rivals))
    # Spare time gains more in an ensemble's members, or in other values of the couplings.
    if search.has_members or search.recipe is pairwise.RECIPE:
        growth.gains.clear()
    stall = _search_around(search, run, first, factors, wasted, may_grow=bool(growth.gains))

    rivals = list(compress(run.trials, chain(are_rivals, repeat(True))))
    ranked, test = select(search, run, rivals, first)
    best, steps = grow(ranked[0], growth, train=enlarge, may_try=needs_a_check)
    larger = largest(search, run, best, growth, left)
    outcome = with_members(search, run, refit(search, run, [best, *ranked], larger), rivals, left)
    return outcome.with_account(
        guess=first.number,
        grown=factors,
        paired_test=test and test._asdict(),
        steps=[step._asdict() for step in steps],
        ended_early=bool(stall) and not growth.gains,
    )


def plain_search(search: Search, run: Runner) -> Outcome:
    """Search the layers jointly or one by one, confirm the best values, and refit."""
    task, stall = search.task, Stall(search.objective, search.task.timeout or 0)
    for index, (layer, variables) in enumerate(search.stages):
        # Without a number of trials, auto plans for the usual one, and then plans further.
        share, extra = divmod(search.n_trials or DEFAULT_TRIALS, len(search.stages))
        n_planned = max(share + (index < extra), 1)
        deadline = (task.timeout or math.inf) * (index + 1) / len(search.stages)
        stall = Stall(search.objective, task.timeout or 0)

        def is_over(trial: Trial, stall: Stall = stall, deadline: float = deadline) -> bool:
            return (search.n_trials is None and stall.after(trial)) or run.spent >= deadline

        optimizer = search.optimizer(search.problem(variables, n_planned, index), run)
        n_trials = limit("trials") if search.n_trials is None else n_planned
        trials = run.search(
            optimizer, search.evaluation(index), n_trials, search.pruner(), is_over, layer
        )
        search.end_stage(index, trials)
    guess = trials[0] if search.has_guess else None
    ranked, test = select(search, run, trials, guess)
    outcome = with_members(search, run, refit(search, run, ranked), trials)
    return outcome.with_account(
        guess=guess and guess.number, paired_test=test and test._asdict(), ended_early=bool(stall)
    )


def grow(
    best: Trial,
    growth: Growth,
    train: Callable[[Trial, Params], Trial],
    may_try: Callable[[Trial, float, float | None], bool],
    may_keep: Callable[[float, float | None], bool] = lambda *_: True,
) -> tuple[Trial, list[Step]]:
    """Double a training in each direction, while that pays and its expected seconds are allowed."""
    sizes, steps = growth.sizes, list[Step]()
    while best.status == "done" and growth.is_open(best.params):
        factors = growth.doubling()
        point = sizes.point(best.params, factors)
        seconds, (last_gain,) = sizes.seconds(point, best), map(growth.gains.get, factors)
        if not may_try(best, seconds, last_gain):
            break
        larger = train(best, point)
        gain = growth.objective.gain(best.score, larger.score) if larger.status == "done" else None
        is_kept = growth.keeps(factors, best.score, gain) and may_keep(seconds, gain)
        steps.append(Step(factors, gain, is_kept))
        best = larger if is_kept else best
    return best, steps


def _search_around(
    search: Search,
    run: Runner,
    guess: Trial,
    factors: dict[str, float],
    wasted: float,
    *,
    may_grow: bool,
) -> "Stall":
    """Try other values at the guess's size, and leave time for the trainings that end a search."""
    timeout, n_workers = max(search.seconds_to_train - wasted, 1e-9), run.workers.count()
    share = _TRIALS_IF_SIZE_PAYS if may_grow else _TRIALS_OTHERWISE
    n_finals = 1 + (search.usual_n_models - 1) / n_workers
    stall, pruner = Stall(search.objective, timeout), search.pruner()

    def is_over(trial: Trial) -> bool:
        has_stalled, each = stall.after(trial), stall.leader.seconds if stall.leader else 0
        needed = (2 + n_finals * search.cost_of_final) * each / timeout
        deadline = min(share, max(1 - needed, _TRIALS_IF_SIZE_PAYS)) * timeout
        return has_stalled or run.spent - wasted >= deadline

    search.variables = search.sizes.variables(factors)
    if not is_over(guess) or run.is_replaying:
        n_whole = share * timeout * n_workers / max(guess.seconds, 1e-3)
        problem = search.problem(search.variables, round(min(3 * n_whole, 500)) + 8, 0, factors)
        auto: Auto = search.optimizer(problem, run)
        auto.take_first()
        auto.observe([guess.params], [pruner.enter(guess)])
        run.search(auto, search.evaluation(), limit("trials"), pruner, is_over)
    return stall


class Stall:
    """Tells when the later half of the trials has gained nothing on the first."""

    def __init__(self, objective: Objective, timeout: float) -> None:
        self._objective, self._patience, self._seconds = objective, _PATIENCE * timeout, 0.0
        self._leaders: list[Trial | None] = []

    @property
    def leader(self) -> Trial | None:
        return self._leaders[-1] if self._leaders else None

    def after(self, trial: Trial) -> bool:
        leads = trial.status == "done" and (
            self.leader is None or self._objective.gain(self.leader.score, trial.score) > 0
        )
        self._seconds += trial.seconds
        self._leaders.append(trial if leads else self.leader)
        return bool(self)

    def __bool__(self) -> bool:
        is_early = self._seconds < self._patience
        if len(self._leaders) < (_ENOUGH_TRIALS if is_early else _FEWEST_TRIALS_TO_STALL):
            return False
        earlier, latest = self._leaders[len(self._leaders) // 2 - 1], self.leader
        if earlier is None or latest is None:
            return latest is None
        return self._objective.gain(earlier.score, latest.score) < _LEAST_GAIN


class _OnePoint(NamedTuple):
    point: Params

    def ask(self) -> list[Params]:
        return [self.point]

    def tell(self, values: Sequence[float]) -> None:
        """There is nothing to learn."""
