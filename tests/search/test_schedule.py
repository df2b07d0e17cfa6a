"""How auto spends a timeout. Nothing is trained: the worker's scores and times are formulas."""

import math
from types import SimpleNamespace

import numpy as np
import pytest

import boltztune as bt
from boltztune.results.records import Training, Trial
from boltztune.search.data.given_rows import as_table
from boltztune.search.data.splitter import Splitter
from boltztune.search.one_search import Search, bound_objective
from boltztune.search.runner import Runner, Stored
from boltztune.search.steps.schedule import timed_search
from boltztune.search.task import Task
from boltztune.search.workers import Workers
from tests.search.helpers import noisy_prototypes

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")


class Killed(BaseException):
    pass


class FakeWorker(Workers):
    """An epoch of 32 hidden units on 128 rows takes a tenth of a second of ``now``."""

    def __init__(self, search, score, n_workers, dies_in):
        super().__init__(self)
        self.split, self.score, self.n_workers = search.split, score, n_workers
        self.now, self.made, self.dies_in = 0.0, [], dies_in

    def count(self):
        return self.n_workers

    def warm_up(self, request):
        pass

    def trial(self, number, request, thresholds):
        model, seconds = self.fit(request)
        return Trial(number, {}, self.score(model), "done", seconds)

    def train(self, request):
        model, seconds = self.fit(request)
        return Training(request.key, self.score(model), seconds, 0, None, model)

    def fit(self, request):
        if len(self.made) == self.dies_in:
            raise Killed
        self.made.append(request.key)
        if request.model is not None:
            return request.model, 0
        model = SimpleNamespace(**bt.RBM().get_params() | request.params)
        n_rows = len((self.split.full if request.stage == "final" else self.split.train).rows)
        seconds = model.n_iter * np.sum(model.n_components) * n_rows / 40960
        self.now += seconds
        return model, seconds


def length(model):
    return -1 / model.n_iter


def search_for(
    timeout, score=length, shape=(160, 8), n_workers=1, stored=None, dies_in=None, **given
):
    spec = bt.OptimizerSpec.parse("auto")
    task = Task(bt.RBM(), spec, None, timeout=timeout, chosen=given, keeps_model=True)
    source = Splitter(as_table(noisy_prototypes(*shape)[0], None), 0.2, None, encode=False)
    search = Search(task, bound_objective(task, source, lambda model, X: 0, 0), 0)
    worker = FakeWorker(search, score, n_workers, dies_in)
    run = Runner(worker, stored or Stored(), clock=lambda: worker.now)
    try:
        found = timed_search(search, run)._asdict()
    except Killed:
        found = {}
    kept = Stored(run.trials, list(run.trainings.values()), run.now)
    return SimpleNamespace(**found, **kept._asdict(), stored=kept, made=worker.made)


def test_the_training_grows_with_the_timeout_and_fills_it():
    short, long = search_for(300), search_for(1200)
    assert 3 < long.model.n_iter / short.model.n_iter < 6
    assert 0.7 < short.seconds / 300 < 1 and 0.7 < long.seconds / 1200 < 1
    assert long.model.n_components <= 32
    assert not long.account["ended_early"]


def test_only_the_direction_that_pays_grows():
    found = search_for(2400, lambda model: -1 / model.n_components, shape=(160, 32))
    assert found.account["grown"]["length"] == 1 < found.account["grown"]["width"]


def test_time_that_no_size_can_use_goes_to_trials():
    def rate(model):
        return -0.01 - abs(math.log(model.learning_rate / 0.0317))

    found = search_for(600, rate)
    assert found.trials[-1].ended > 0.6 * 600 > search_for(600).trials[-1].ended
    assert found.validated.score > found.trials[1].score


def test_one_worker_gives_the_last_size_to_the_final_model_alone_and_says_so():
    found = search_for(300)
    factor = found.account["refit"]["factors"]["length"]
    assert factor > 1.2
    assert found.validated.score == pytest.approx(-factor / found.model.n_iter)
    assert "that of a smaller training" in found.account["caution"]


def test_a_spare_worker_validates_the_last_size():
    found = search_for(300, n_workers=2)
    assert found.account["refit"]["is_kept"] and not found.account["caution"]
    assert found.validated.score == length(found.model)


def test_a_last_size_that_does_worse_is_dropped():
    tried = search_for(300).validated.score
    found = search_for(300, lambda model: length(model) if length(model) <= tried else -3)
    assert not found.account["refit"]["is_kept"]
    assert found.validated.score == tried == length(found.model)


@pytest.mark.parametrize("timeout", [10, 40])
def test_a_short_timeout_goes_into_one_training(timeout):
    guess = search_for(1200).trials[1].params["n_iter"]
    found = search_for(timeout)
    assert len(found.trials) == 1 and found.account["only_guess"]
    assert (found.model.n_iter > guess) == (timeout == 40)
    assert 0.7 < found.seconds / timeout < 1.05


def test_it_ends_early_where_nothing_can_be_gained():
    found = search_for(1e5, lambda _: 1, n_iter=2)
    assert found.account["ended_early"] and found.seconds < 1e3


def test_what_the_user_has_set_does_not_grow():
    assert search_for(100, n_iter=3).params.get("n_iter", 3) == 3


def rate_and_length(model):
    return length(model) * (1 + abs(math.log(model.learning_rate / 0.0317)))


@pytest.mark.parametrize("timeout", [40, 1200])
def test_a_kill_at_any_training_loses_only_that_one(timeout):
    whole = search_for(timeout, rate_and_length)
    stages = {"trial", "validate", "final", "check", *["confirm"] * (timeout > 40)}
    assert stages <= {stage for stage, _ in whole.made}
    for n_made in range(len(whole.made)):
        killed = search_for(timeout, rate_and_length, dies_in=n_made)
        resumed = search_for(timeout, rate_and_length, stored=killed.stored)
        assert killed.made + resumed.made == whole.made
        assert resumed.params == whole.params
        assert resumed.seconds == pytest.approx(whole.seconds)


def test_a_resumed_search_keeps_its_trials_under_another_count_of_workers():
    whole = search_for(1200, rate_and_length, n_workers=4)
    resumed = search_for(1200, rate_and_length, stored=whole.stored._replace(trainings=()))
    assert resumed.trials == whole.trials
