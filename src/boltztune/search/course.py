"""How ``auto`` spends a timeout that was given alone.

A brief trial tells what the first guess would cost. If there is time for several such trainings,
the guess doubles in each direction for as long as that pays and trials stay short, and other values
race at that size. The rest of the time is left to ``winner``. Each decision rests on the stored
times of the trials, so that a resumed search retraces it.
"""

from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import closing

from boltztune.optimizers import Optimizer, Problem
from boltztune.optimizers.auto import Auto
from boltztune.results.records import Params, Trial
from boltztune.search.objectives import Objective
from boltztune.search.racing import Race
from boltztune.search.sizes import Factors, Growth, Sizes

Trials = Generator[Trial, None, None]
RunTrials = Callable[[Optimizer, int | None, Race], Trials]

_LEAST_GAIN = 0.001  # as a share of the loss; less is not worth more time
_GREAT_GAIN = 0.1  # from a doubling; other values are then better raced at the larger size
_FEWEST_TRIALS_TO_STALL, _ENOUGH_TRIALS = 60, 400
_BRIEF_SHARE, _BRIEF_EPOCHS = 1 / 8, 12  # of the guess; the brief trial takes whichever is less
_BEARABLE_COST_OF_FINAL = 2.5  # in trials
# Shares of the timeout.
_LONGEST_GUESS = 1 / 10  # beyond which one long training gains more than a few trials do
_LONGEST_TRIAL, _LONGEST_IF_IT_PAYS = 1 / 25, 1 / 12
_PATIENCE = 0.15  # for which trials go on without a gain, unless there have been enough
_RACING_AT_LEAST, _RACING_AT_MOST = 0.3, 0.7


class Stall:
    """Tells when the later half of the trials has gained nothing on the first."""

    def __init__(self, objective: Objective, timeout: float) -> None:
        self._objective, self._patience, self._seconds = objective, _PATIENCE * timeout, 0.0
        self._leaders: list[Trial | None] = []

    @property
    def leader(self) -> Trial | None:
        return self._leaders[-1] if self._leaders else None

    def add(self, trial: Trial) -> None:
        leads = trial.status == "done" and (
            self.leader is None or self._objective.gain(self.leader.score, trial.score) > 0
        )
        self._seconds += trial.seconds
        self._leaders.append(trial if leads else self.leader)

    def __bool__(self) -> bool:
        is_early = self._seconds < self._patience
        if len(self._leaders) < (_ENOUGH_TRIALS if is_early else _FEWEST_TRIALS_TO_STALL):
            return False
        earlier, latest = self._leaders[len(self._leaders) // 2 - 1], self.leader
        if earlier is None or latest is None:
            return latest is None
        return self._objective.gain(earlier.score, latest.score) < _LEAST_GAIN


class Course:
    def __init__(
        self, sizes: Sizes, objective: Objective, timeout: float, cost_of_final: float
    ) -> None:
        # Where trials take a subset, it is the training on all rows that has to fit.
        self._weight = max(cost_of_final / _BEARABLE_COST_OF_FINAL, 1)
        self.sizes, self._objective, self._timeout = sizes, objective, timeout
        self.factors = dict.fromkeys(sizes.directions, 1.0)
        self.growth = Growth(sizes, objective)
        self.guess: Trial | None = None  # the first, at the size that it has grown to
        self.stall = Stall(objective, timeout)
        self.brief: Trial | None = None
        self.of_other_sizes: set[int] = set()  # trials that would distort the race, by number
        self.untried_guess: Params | None = None  # where there is no time to try it

    def grow(self, guess: Params, run: RunTrials, prunes: bool) -> Trials:
        """Each trial is taken into account before it is yielded, as the time may end with it."""

        def try_once(factors: Factors, has_rungs: bool = prunes) -> Trial:
            # A race of its own gives it scores at the rungs, and no rivals.
            race = Race(self._objective.greater_is_better, has_rungs)
            (trial,) = run(_OnePoint(self.sizes.point(guess, factors)), 1, race)
            return trial

        def seconds_at(factors: Factors, known: Trial) -> float:
            work = self.sizes.work(self.sizes.point(guess, factors))
            return self._weight * known.seconds * work / self.sizes.work(known.params)

        if "length" in self.factors:
            share = min(_BRIEF_SHARE, _BRIEF_EPOCHS / self.sizes.epochs(guess))
            brief = self.brief = try_once({"length": share}, has_rungs=False)
            self.of_other_sizes.add(brief.number)
            if brief.status == "done" and seconds_at({}, brief) > _LONGEST_GUESS * self._timeout:
                self.untried_guess = self.sizes.point(guess, {})
            yield brief
            if self.untried_guess is not None:
                return
        best = self.guess = try_once(self.factors)
        yield best
        while best.status == "done" and self.growth.is_open(best.params):
            step = self.growth.doubling()
            (last_gain,) = (self.growth.gains[direction] for direction in step)
            doubled = {x: factor * step.get(x, 1) for x, factor in self.factors.items()}
            seconds = seconds_at(doubled, best)
            if not self._has_time_for(seconds, last_gain):
                return
            trial = try_once(doubled)
            gain = self._objective.gain(best.score, trial.score) if trial.status == "done" else None
            if self.growth.keeps(step, best.score, gain) and self._has_time_for(seconds, gain):
                best, self.guess, self.factors = trial, trial, doubled
            else:
                self.of_other_sizes.add(trial.number)
            yield trial

    def _has_time_for(self, seconds: float, gain: float | None) -> bool:
        """A direction that is untried may be one that pays."""
        may_pay = gain is None or gain >= _GREAT_GAIN
        return seconds <= (_LONGEST_IF_IT_PAYS if may_pay else _LONGEST_TRIAL) * self._timeout

    def problem(self, starts: Iterable[Params], seed: int, n_workers: int) -> Problem:
        """Return what is left to search once the guess has grown."""
        assert self.guess is not None
        n_whole = self._racing_share * self._timeout * n_workers / max(self.guess.seconds, 1e-3)
        points = [self.sizes.point(start, self.factors) for start in starts]
        return Problem(
            self.sizes.variables(self.factors), round(min(3 * n_whole, 500)) + 8, seed, points
        )

    def race(
        self,
        auto: Auto,
        run: RunTrials,
        race: Race,
        made: Sequence[Trial],
        n_stored: int,
        n_to_conclude: float,
    ) -> Trials:
        """``made`` gains each trial as it is yielded. The end takes ``n_to_conclude`` trainings."""
        assert self.guess is not None
        auto.observe([self.guess.params], [race.enter(self.guess)])
        self.stall.add(self.guess)

        def is_over() -> bool:
            if len(made) < n_stored:  # with other workers, the deadline may have been later
                return False
            spent, leader = (made[-1].ended or 0) / self._timeout, self.stall.leader
            needed = n_to_conclude * leader.seconds / self._timeout if leader else 0
            deadline = min(self._racing_share, max(1 - needed, _RACING_AT_LEAST))
            return spent >= deadline or bool(self.stall)

        if is_over():
            return
        with closing(run(auto, None, race)) as trials:
            for trial in trials:
                yield trial
                self.stall.add(trial)
                if is_over():
                    return

    def may_race_on(self, spent: float, to_finish: float) -> bool:
        """Tell whether the race was cut short for growth, and has time for a trial and a duel."""
        leader, deadline = self.stall.leader, _RACING_AT_MOST * self._timeout
        if leader is None or self.stall or not self.growth.gains:
            return False
        return leader.seconds < min(deadline - spent, self._timeout - deadline - to_finish)

    @property
    def _racing_share(self) -> float:
        return _RACING_AT_LEAST if self.growth.gains else _RACING_AT_MOST


class _OnePoint:
    def __init__(self, point: Params) -> None:
        self._point = point

    def ask(self) -> list[Params]:
        return [self._point]

    def tell(self, values: Sequence[float]) -> None:
        """There is nothing to learn."""
