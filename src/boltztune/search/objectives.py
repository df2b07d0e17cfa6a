"""What a search optimises. Each objective also scores a baseline, and knows what it cannot do."""

import inspect
import math
import warnings
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassifierMixin, is_classifier, is_regressor

from boltztune._errors import BoltztuneWarning, InputError
from boltztune._seeds import derive_seed
from boltztune.models import Likelihood, independent_model
from boltztune.models.arguments.labels import amounts_in
from boltztune.search.data.hidden_cells import HiddenCells
from boltztune.search.data.splits import Split, Subset
from boltztune.search.diagnostics.tables.shift import largest_shift
from boltztune.search.kinds import (
    is_autoencoder,
    is_boltzmann,
    is_predictor,
    last_step,
    needs_classifier,
)
from boltztune.tables import Table
from boltztune.tables.parsing.names import listing, quoted

_ROWS_TO_FILL, _MOST_ROWS_TO_FILL = 2500, 10_000
_FEW_VALIDATION_ROWS = 1000
_RUIN = 0.5  # an error that has grown by this share


class Objective:
    """A measure, bound to the rows of one run. It is safe to share between threads."""

    name = ""
    greater_is_better = True
    # How many of the best trials are scored again, thoroughly, to choose the winner.
    n_finalists = 1
    may_read_history = False
    asks_only_of_cells = False  # so that a table's trials can leave the plain RBM out
    sees_fine_tuning = True
    n_test_threads = 1  # by then the search's workers are idle

    def __init__(self, split: Split, estimator: Any) -> None:
        self.split, self._estimator = split, last_step(estimator)

    def check(self, estimator: Any, depth: int) -> None:
        """Refuse a model or data for which this measure makes no sense.

        A study checks its first run only, so nothing may depend on this call.
        """
        if not is_boltzmann(estimator) or hasattr(estimator, "predict"):
            way_out = "accuracy" if is_classifier(estimator) else "a scorer"
            raise InputError(
                f"The objective {self.name} is for an RBM, DBN or DBM, not a "
                f"{type(estimator).__name__}. Use {way_out} as the objective."
            )
        if is_autoencoder(estimator) and not self.sees_fine_tuning:
            raise InputError(
                f"The objective {self.name} would score an autoencoder's stack, and not its code. "
                "Use the objective reconstruction or imputation, or the kind dbn."
            )

    def score(self, model: Any, part: Subset, *, thorough: bool = False) -> float:
        """Measure a fitted model. Trials may get a quicker estimate than reported scores."""
        raise NotImplementedError

    def test(self, model: Any, part: Subset) -> tuple[float, str | None]:
        """Return the final model's score, with a sentence on its error if it is an estimate."""
        return self.score(model, part, thorough=True), None

    def rescore(self, model: Any) -> float:
        """Take a closer look at a finalist."""
        return self.score(model, self.split.valid, thorough=True)

    def gain(self, old: float, new: float) -> float:
        """Return how much better a score is, as a share of what the old one leaves to be gained."""
        change = new - old if self.greater_is_better else old - new
        return change / (self._shortfall(old) or abs(change) or 1)

    def noise(self, score: float) -> float:
        """Return the gain that chance alone may bring, where it is large and can be known."""
        return 0

    def _shortfall(self, score: float) -> float:
        return abs(score)

    @property
    def n_other_folds(self) -> int:
        """How many other sets of validation rows there are, if one is too few to judge by."""
        n_valid = len(self.split.valid.rows)
        is_small = self.split.is_random and n_valid < _FEW_VALIDATION_ROWS
        return len(self.split.full.rows) // n_valid - 1 if is_small else 0

    def on(self, split: Split) -> "Objective":
        """Return the same measure on other rows."""
        return type(self)(split, self._estimator)

    @cached_property
    def baselines(self) -> tuple[float | None, float | None]:
        """The validation and test scores of the best model without hidden units."""
        split = self.split
        return (
            self._baseline(split.train, split.valid),
            None if split.test is None else self._baseline(split.full, split.test),
        )

    def _baseline(self, train: Subset, scored: Subset) -> float | None:
        return self.score(independent_model(train.rows), scored, thorough=True)


class Reconstruction(Objective):
    name = "reconstruction"
    greater_is_better = False

    def score(self, model: Any, part: Subset, *, thorough: bool = False) -> float:
        return float(model.reconstruction_error(part.rows))


class PseudoLikelihood(Objective):
    name = "pseudo-likelihood"
    asks_only_of_cells = True
    sees_fine_tuning = False

    def check(self, estimator: Any, depth: int) -> None:
        super().check(estimator, depth)
        if depth > 1:
            raise InputError(
                f"The objective pseudo-likelihood ignores all but the first of {depth} layers. "
                "Use one layer, or the objective likelihood or imputation."
            )

    def score(self, model: Any, part: Subset, *, thorough: bool = False) -> float:
        return float(np.nanmean(model.score_samples(part.rows)))


class LogLikelihood(Objective):
    """An estimate of log Z errs on the flattering side, and a search would seek out its errors."""

    name = "likelihood"
    sees_fine_tuning = False
    n_finalists = 4

    def score(self, model: Any, part: Subset, *, thorough: bool = False) -> float:
        """A trial gets one quick estimate. To win, it must pass the thorough one."""
        # With a ladder, ``reverse`` checks it by AIS, which costs little beside the training.
        has_ladder = model.fitted_.equilibrium is not None
        quick = {"n_temperatures": 320, "n_chains": 32, "n_repeats": 1, "reverse": has_ladder}
        estimate = self._estimate(model, part, **({} if thorough else quick))
        if estimate.method.endswith("floor"):
            raise ArithmeticError("the estimate of log Z fell below a proven floor")
        if thorough and not estimate.is_trusted:
            raise ArithmeticError("the estimates of log Z disagree, so the score is not trusted")
        return estimate.value if thorough else estimate.value - estimate.stderr

    def test(self, model: Any, part: Subset) -> tuple[float, str | None]:
        estimate = self._estimate(model, part)
        kind = "a lower bound" if estimate.is_bound else "exact"
        if estimate.stderr:
            kind = "an estimated lower bound" if estimate.is_bound else "an estimate"
            kind += f", with a standard error of {estimate.stderr:.2g} nats from log Z"
        if not estimate.is_trusted:
            kind = "not trusted: the estimates of log Z disagree, so it may be far too high"
        return estimate.value, f"The test likelihood is {kind}."

    def rescore(self, model: Any) -> float:
        """A model gains nothing from being hard to anneal."""
        estimate = self._estimate(model, self.split.valid, n_temperatures=2000, reverse=False)
        return estimate.value - 2 * estimate.stderr if estimate.is_trusted else -math.inf

    def _estimate(self, model: Any, part: Subset, **effort: Any) -> Likelihood:
        seed = derive_seed(self.split.seed, "likelihood", str(effort))
        return model.log_likelihood(part.rows, random_state=seed, **effort)


class Imputation(Objective):
    name = "imputation"
    asks_only_of_cells = True
    greater_is_better = False

    def check(self, estimator: Any, depth: int) -> None:
        super().check(estimator, depth)
        self._hidden_cells(self.split.valid)
        if self.split.test is not None:
            self._hidden_cells(self.split.test)

    def score(self, model: Any, part: Subset, *, thorough: bool = False) -> float:
        return self._error(model, part, n_sweeps=200 if thorough else 40)

    def _baseline(self, train: Subset, scored: Subset) -> float:
        return self._error(independent_model(train.rows), scored, n_sweeps=1)  # which is exact

    def _error(self, model: Any, part: Subset, n_sweeps: int) -> float:
        cells, seed = self._hidden_cells(part), derive_seed(self.split.seed, "imputation")
        n_jobs = self.n_test_threads if part is self.split.test else 1
        filled = model.impute(
            cells.rows, n_sweeps=n_sweeps, fill_all=True, n_jobs=n_jobs, random_state=seed
        )
        return cells.error(filled)

    def _hidden_cells(self, part: Subset) -> HiddenCells:
        return self._in_test if part is self.split.test else self._in_validation

    @cached_property
    def _in_validation(self) -> HiddenCells:
        return self._hide(self.split.valid, "validation")

    @cached_property
    def _in_test(self) -> HiddenCells:
        return self._hide(self.split.test, "test")

    def _hide(self, part: Any, name: str) -> HiddenCells:
        seed = derive_seed(self.split.seed, "hidden cells", name)
        rows = part.rows
        if self.split.is_binned and len(rows) > _MOST_ROWS_TO_FILL:
            rows = rows.take(rows.evenly_spaced(_MOST_ROWS_TO_FILL))
        # A binned RBM fills so fast that few rows may count repeatedly.
        if self.split.is_binned and self._estimator.architecture == "rbm":
            n_copies = min(max(_ROWS_TO_FILL // len(rows), 1), 10)
            rows = rows.take(np.tile(np.arange(len(rows)), n_copies))
        return HiddenCells(rows, self.split.train.rows.calibrated.units, seed)


class Accuracy(Objective):
    name = "accuracy"

    def check(self, estimator: Any, depth: int) -> None:
        if not is_classifier(estimator):
            raise InputError(
                f"The objective accuracy needs a classifier, and {type(estimator).__name__} is "
                "none. Use DBNClassifier or DBMClassifier, or another objective."
            )
        split, both = self.split, "training or validation"
        for name, part in ((both, split.train), (both, split.valid), ("test", split.test)):
            if part is not None and (part.labels is None or not self._labelled(part).any()):
                raise InputError(
                    f"The objective accuracy needs labels, and the {name} rows have none. "
                    "Name their column with --label; in Python, pass y, and given rows as (X, y)."
                )
        sizes = self._class_sizes(self.split.train)
        if len(sizes) < 2:
            raise InputError(
                "The objective accuracy needs two classes or more, and all training rows have "
                "the same label. Check the label's column."
            )
        classes = sizes.index
        for name, part in (("validation", self.split.valid), ("test", self.split.test)):
            if part is not None and not self._class_sizes(part).index.isin(classes).any():
                raise InputError(
                    f"None of the {name} rows' labels occurs in training, which has "
                    f"{listing(classes)}. Spell them alike, and check the label's column."
                )
        if len(sizes) > 20 and sizes.median() < 5:
            warnings.warn(
                f"The label has {len(sizes):,} classes, most with under 5 training rows. If it is "
                "a measurement, use RBMRegressor, or --kind rbm-regressor.",
                BoltztuneWarning,
                stacklevel=2,
            )

    def score(self, model: Any, part: Subset, *, thorough: bool = False) -> float:
        return self._share_right(np.asarray(model.predict(part.rows)), part)

    def _baseline(self, train: Subset, scored: Subset) -> float:
        return self._share_right(self._class_sizes(train).index[0], scored)

    def noise(self, score: float) -> float:
        n_wrong = (1 - score) * self._labelled(self.split.valid).sum()
        return float(n_wrong**-0.5) if n_wrong > 0 else 0

    def _shortfall(self, score: float) -> float:
        return 1 - score

    def _share_right(self, predicted: Any, part: Any) -> float:
        labelled = self._labelled(part)
        answers = np.broadcast_to(np.asarray(predicted, object), labelled.shape)
        return float(np.mean(answers[labelled] == part.labels[labelled]))

    def _labelled(self, part: Any) -> np.ndarray:
        return _has_label(part.labels, getattr(self._estimator, "unlabelled", None))

    def _class_sizes(self, part: Any) -> pd.Series:
        return pd.Series(part.labels.ravel()[self._labelled(part)]).value_counts()


class Prediction(Objective):
    """The Brier score of a classifier, or the mean squared error of a regressor."""

    name = "prediction"
    greater_is_better = False

    def check(self, estimator: Any, depth: int) -> None:
        if is_classifier(estimator) and hasattr(estimator, "predict_proba"):
            Accuracy(self.split, estimator).check(estimator, depth)
        elif not is_regressor(estimator):
            raise InputError(
                f"The objective prediction needs probabilities or amounts, which a "
                f"{type(estimator).__name__} does not give. Use RBMClassifier or RBMRegressor."
            )
        else:
            for part in filter(None, (self.split.train, self.split.valid, self.split.test)):
                amounts_in(estimator, part.labels, np.asarray(part.labels).size)

    def score(self, model: Any, part: Subset, *, thorough: bool = False) -> float:
        if is_classifier(model):
            return self._loss(model.predict_proba(part.rows), part, model.classes_)
        return self._loss(model.predict(part.rows)[:, None], part, None)

    def _baseline(self, train: Subset, scored: Subset) -> float:
        labels = pd.Series(self._known(train)[1])
        if not is_classifier(self._estimator):
            return self._loss(labels.astype(float).mean(), scored, None)
        shares = labels.value_counts(normalize=True)
        return self._loss(shares.to_numpy(), scored, shares.index.to_numpy())

    def _loss(self, answers: Any, part: Subset, classes: np.ndarray | None) -> float:
        is_known, labels = self._known(part)
        if classes is None:
            truth, unseen = labels[:, None].astype(float), 0
        else:
            truth = labels[:, None].astype(object) == classes.astype(object)
            unseen = ~truth.any(1)
        answers = np.broadcast_to(answers, (len(is_known), truth.shape[1]))[is_known]
        return float(np.mean(np.square(answers - truth).sum(1) + unseen))

    def _known(self, part: Any) -> tuple[np.ndarray, np.ndarray]:
        is_known = _has_label(part.labels, getattr(self._estimator, "unlabelled", None))
        return is_known, part.labels[is_known]


class Scorer(Objective):
    """A scikit-learn scorer: ``scorer(model, X, y)`` or ``scorer(model, X)``; greater is better."""

    may_read_history = True
    n_other_folds = 0  # it takes the rows as the user gave them, which only the scored ones keep

    def __init__(
        self, split: Split, estimator: Any, scorer: Callable[..., float], name: str
    ) -> None:
        super().__init__(split, estimator)
        self.name, self._scorer = name, scorer
        self._takes = {count: _accepts(scorer, count) for count in (2, 3)}

    def check(self, estimator: Any, depth: int) -> None:
        if not any(self._takes.values()):
            raise InputError(
                f"The objective {self.name} must take (model, X) or (model, X, y), and return a "
                "score, where greater is better. For a metric, use sklearn.metrics.make_scorer."
            )
        if needs_classifier(self.name) and (
            self.split.valid.labels is None or not hasattr(estimator, "predict")
        ):
            raise InputError(
                f"The objective {self.name} compares predictions with labels. "
                "Give labels and a model that predicts them, or choose another objective."
            )

    def score(self, model: Any, part: Subset, *, thorough: bool = False) -> float:
        with_labels = self._takes[3] and (part.labels is not None or not self._takes[2])
        return float(self._scorer(model, *(self._labelled(part) if with_labels else [part.raw])))

    def _labelled(self, part: Any) -> tuple[Any, Any]:
        """Our classifiers take rows without a label, which no scorer knows of."""
        if part.labels is None or not (
            is_boltzmann(self._estimator) and hasattr(self._estimator, "predict")
        ):
            return part.raw, part.labels
        kept = np.flatnonzero(_has_label(part.labels, getattr(self._estimator, "unlabelled", None)))
        labels = pd.Series(part.labels[kept]).infer_objects().to_numpy()
        return None if part.raw is None else Table(part.raw).take(kept).values, labels

    def _baseline(self, train: Subset, scored: Subset) -> float | None:
        from sklearn.dummy import DummyClassifier, DummyRegressor  # slow to import

        try:
            if is_classifier(self._estimator) or is_regressor(self._estimator):
                dummy = DummyClassifier() if is_classifier(self._estimator) else DummyRegressor()
                _, labels = self._labelled(train)
                model = dummy.fit(np.zeros((len(labels), 1)), labels)
            else:
                model = independent_model(train.rows)
                model.encoder_ = self.split.encoder
            return self.score(model, scored)
        except Exception:  # the scorer may need more than a model this plain can offer
            return None


OBJECTIVES = {
    objective.name: objective
    for objective in (
        Reconstruction,
        PseudoLikelihood,
        LogLikelihood,
        Imputation,
        Accuracy,
        Prediction,
    )
}


def make_objective(objective: Any, estimator: Any, split: Split) -> Objective:
    """Return the objective that was asked for, or with None the one that suits."""
    if objective is None:
        objective = _default_objective(estimator, split)
    if callable(objective):
        return Scorer(split, estimator, objective, name_of(objective))
    has_many_labels = getattr(split.train.labels, "ndim", 1) > 1 and objective == "accuracy"
    if objective in list(OBJECTIVES) and not has_many_labels:
        return OBJECTIVES[objective](split, estimator)
    if needs_classifier(objective):
        from sklearn.metrics import get_scorer

        return Scorer(split, estimator, get_scorer(objective), objective)
    raise InputError(
        f"Unknown objective {objective!r}. Valid are: {', '.join(OBJECTIVES)}; "
        "in Python also a scikit-learn scorer or its name."
    )


def warn_if_poor(
    objective: Objective, value: float, baseline: float | None, caution: str | None = None
) -> None:
    """A ``caution`` on the test score says more, and is given in place of the general advice."""
    if caution is None and baseline is not None and not objective.gain(baseline, value) > 0:
        caution = (
            f"The model's {objective.name} score, {value:.4g}, is no better than the baseline's "
            f"{baseline:.4g}. Try more rows, more trials or other hyperparameters."
        )
    if caution:
        warnings.warn(caution, BoltztuneWarning, stacklevel=2)


def caution_on_test(
    objective: Objective, value: float | None, baseline: float | None, expected: float | None
) -> str | None:
    """Say what ruined a test score. One that is not ruined is about as good as ``expected``."""
    if value is None or baseline is None or expected is None:
        return None
    gain, is_unexpected = objective.gain(baseline, value), objective.gain(expected, value) < -_RUIN
    start = (
        f"The test {objective.name} score is {value:.4g}, where about {expected:.3g} or better was "
        f"expected; the baseline's is {baseline:.4g}."
    )
    if (gain <= 0 or is_unexpected) and (shift := largest_shift(objective.split)):
        return (
            f"{start} The likely cause is the column {quoted(shift.name)}: its test values lie "
            f"{shift.distance:,.1f} standard deviations from the training mean (root mean square). "
            "Check them for typos, codes for gaps or other units."
        )
    if gain < -_RUIN and is_unexpected:
        return f"{start} Check that the test rows were collected and coded as the training rows."
    return None


def _default_objective(estimator: Any, split: Split) -> Any:
    last = last_step(estimator)
    if is_predictor(last):
        return "prediction"
    inherits_score = getattr(type(last), "score", None) is ClassifierMixin.score
    if is_classifier(estimator) and (is_boltzmann(last) or inherits_score):
        return "accuracy"
    if not is_boltzmann(estimator):
        if not hasattr(estimator, "score"):
            raise InputError(
                f"{type(estimator).__name__} has no score method. Pass a scorer as the objective."
            )
        return score
    if is_autoencoder(estimator):
        return "reconstruction"
    # On a table, a wide layer that merely copies its input would reconstruct best.
    return "imputation" if split.is_table else "reconstruction"


def score(model: Any, X: Any, y: Any = None) -> float:
    """The estimator's own measure."""
    return model.score(X, y)


def _has_label(labels: np.ndarray, no_label: Any) -> np.ndarray:
    cells = pd.Series(labels.ravel())
    return (cells.notna() & ~cells.isin([no_label])).to_numpy()


def name_of(scorer: Any) -> str:
    """Return the name by which a folder recognises a scorer."""
    inner = getattr(scorer, "_score_func", None) or getattr(scorer, "func", scorer)
    return getattr(inner, "__name__", type(inner).__name__)


def _accepts(function: Callable[..., Any], n_arguments: int) -> bool:
    try:
        inspect.signature(function).bind(*[None] * n_arguments)
    except TypeError:
        return False
    return True
