"""What a search needs of a model. Ours can pause after any epoch; others train in one go."""

from collections.abc import Sequence
from typing import Any

import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier

from boltztune.engines.choice import uses_kernels
from boltztune.models import RBM, LayerCache, ensemble
from boltztune.models.answers.label_model import with_label_model
from boltztune.models.loading import load_bytes
from boltztune.models.parameters.planning import check_parameters
from boltztune.models.saving.model_file import file_of, model_bytes
from boltztune.results.records import Params
from boltztune.search.data.splits import Split, Subset
from boltztune.search.kinds import has_own_fit, is_boltzmann, is_predictor, is_users_code
from boltztune.search.pruning import Rung, rungs_of
from boltztune.training.direct.start import screened_start
from boltztune.training.plans import StackPlan
from boltztune.training.run import OnEpoch

_MOST_NUMBERS_MONITORED = 64  # each one's pseudo-likelihood is an integral
_WEIGHTS_FOR_THREADS = 50_000  # with fewer, a step in NumPy is mostly Python, which holds the GIL


class Trainable:
    """Variations of any scikit-learn estimator on the rows of one split. Threads may share it."""

    is_boltzmann = False

    def __init__(self, estimator: Any, split: Split) -> None:
        self._estimator, self._split = estimator, split
        self.cache = LayerCache()

    @staticmethod
    def of(estimator: Any, split: Split) -> Any:
        if not is_boltzmann(estimator):
            return Trainable(estimator, split)
        return (_WithOwnFit if has_own_fit(estimator) else _Boltzmann)(estimator, split)

    def check(self, params: Params, part: Subset) -> None:
        """Raise what training would raise about these parameters, as far as that can be known."""

    def fit(
        self,
        params: Params,
        seed: Any,
        part: Subset,
        on_epoch: OnEpoch | None = None,
        **options: Any,
    ) -> Any:
        """``seed`` may hold an int per layer. ``options`` go to a Boltzmann machine's ``start``."""
        model = clone(self._estimator).set_params(**clone(params, safe=False))
        unseeded = [
            name
            for name, value in model.get_params().items()
            if name.rpartition("__")[2] == "random_state" and value is None
        ]
        return model.set_params(**dict.fromkeys(unseeded, seed % 2**32)).fit(part.rows, part.labels)

    def prepare(self, params: Params) -> None:
        """Compute what all trials share, so that the first does not seem slow."""

    def algorithm(self, params: Params) -> str:
        """Return the name of what trains the model; a stack's names are joined by "+"."""
        return "none"

    def releases_gil(self, params: Params) -> bool:
        """Tell whether trials can gain from threads."""
        return True

    def rungs(self, params: Params, *, top_only: bool) -> list[Rung]:
        """Return where a training can be judged before its end."""
        return []

    def n_epochs(self, params: Params) -> int:
        return 1

    def ready(self, snapshot: Any) -> Any:
        """Return a training's snapshot, ready for the user's own rows."""
        return snapshot

    def dumped(self, model: Any) -> bytes:
        """Return a model file; an empty one, if it would take a pickle."""
        return b""

    def with_label(self, model: Any, part: Subset) -> Any:
        """Return a model that is to be kept, able to draw the label of ``part`` if there is one."""
        return model

    def fit_with_curves(self, params: Params, seed: Any, on_epoch: OnEpoch, **options: Any) -> Any:
        """Train on the training rows, taking the measures of each epoch if there are any."""
        return self.fit(params, seed, self._split.train, on_epoch, **options)

    def with_output(self, model: Any) -> Any:
        """Repeat the estimator's ``set_output``, which is neither a parameter nor saved."""
        output = getattr(self._estimator, "_sklearn_output_config", None)  # it has no public getter
        return model.set_output(**output) if output else model


class _Boltzmann(Trainable):
    is_boltzmann = True

    def __init__(self, estimator: Any, split: Split) -> None:
        super().__init__(estimator, split)
        self._params = estimator.get_params(deep=False) | split.model_params

    def check(self, params: Params, part: Subset) -> None:
        check_parameters(self._build(params, 0), part.rows)

    def fit(
        self,
        params: Params,
        seed: Any,
        part: Subset,
        on_epoch: OnEpoch | None = None,
        **options: Any,
    ) -> Any:
        labels = part.labels if hasattr(self._estimator, "predict") else None
        model = self._member(params, seed, part, member := options.pop("member", 0))
        if (options.pop("cells_only", False) or member) and isinstance(model, RBM):
            options["cells_only"] = True
        is_late = options.pop("is_late", lambda: False)
        training = model.start(part.rows, labels, **options)
        training.advance(on_epoch=on_epoch, is_late=is_late)
        return self.ready(training.snapshot())

    def prepare(self, params: Params) -> None:
        rows = self._split.train.rows.calibrated
        if (
            isinstance(model := self._build(params, 0), RBM)
            and check_parameters(model, rows).is_direct
        ):
            screened_start(rows.with_open_ends)

    def algorithm(self, params: Params) -> str:
        plan = check_parameters(self._build(params, 0), self._split.train.rows)
        return "+".join(dict.fromkeys(layer.rule.algorithm for layer in plan.layers))

    def releases_gil(self, params: Params) -> bool:
        rows = self._split.train.rows.calibrated
        bottom = check_parameters(self._build(params, 0), rows).layers[0]
        is_large = rows.units.n_units * bottom.n_hidden >= _WEIGHTS_FOR_THREADS
        return is_large or uses_kernels(rows, bottom.rule, bottom.engine, bottom.device)

    def rungs(self, params: Params, *, top_only: bool) -> list[Rung]:
        return rungs_of(*self._lengths(params), top_only=top_only)

    def n_epochs(self, params: Params) -> int:
        plan, n_fine_tuning = self._lengths(params)
        return plan.n_epochs + (n_fine_tuning or 0)

    def _lengths(self, params: Params) -> tuple[StackPlan, int | None]:
        model = self._build(params, 0)
        plan = check_parameters(model, self._split.train.rows)
        return plan, getattr(model, "n_finetune_iter", None)

    def ready(self, snapshot: Any) -> Any:
        if self._split.encoder is not None:
            snapshot.encoder_ = self._split.encoder
        return snapshot

    def with_label(self, model: Any, part: Subset) -> Any:
        if not is_predictor(model):
            model.fitted_ = with_label_model(model.fitted_, part.rows, part.labels)
        return model

    def fit_with_curves(self, params: Params, seed: Any, on_epoch: OnEpoch, **options: Any) -> Any:
        split = self._split
        # Given validation rows, early stopping would use them, and flatter their score.
        stops_early = (self._params | params)["early_stopping"] or is_classifier(self._estimator)
        watched = None if split.valid is split.train or stops_early else split.valid.rows
        units, options["X_valid"] = split.train.rows.units, watched
        monitors = not units.has_unbounded or units.n_units <= _MOST_NUMBERS_MONITORED
        return self.fit(params | {"monitor": monitors}, seed, split.train, on_epoch, **options)

    def joined(self, first: Any, others: Sequence[Any]) -> Any:
        first.fitted_ = ensemble.joined([model.fitted_ for model in (first, *others)])
        return first.set_params(n_models=1 + len(others))

    def dumped(self, model: Any) -> bytes:
        """A file would lack what a subclass has added."""
        return b"" if is_users_code(model) else model_bytes(file_of(model))

    def restored(self, content: bytes) -> Any:
        return self.with_output(load_bytes(content))

    def _member(self, params: Params, seed: Any, part: Subset, number: int) -> Any:
        model = self._build(params, seed)
        return ensemble.member(model, number, part.rows) if hasattr(model, "n_models") else model

    def _build(self, params: Params, seed: Any) -> Any:
        # clone() and set_params() would cost a tenth of a small trial.
        model = type(self._estimator)(**self._params | params | {"random_state": seed})
        return self.with_output(model)


class _WithOwnFit(_Boltzmann):
    """A subclass's ``fit`` gets the units as a plain matrix, and cannot be paused."""

    def fit(
        self,
        params: Params,
        seed: Any,
        part: Subset,
        on_epoch: OnEpoch | None = None,
        **options: Any,
    ) -> Any:
        rows, model = part.rows, self._member(params, seed, part, options.get("member", 0))
        own = {"visible": model.visible, "schema": model.schema}
        model.set_params(visible=rows.units.visible, schema=None)
        X = rows.values * rows.scale if sparse.issparse(rows.values) else rows.dense().copy()
        if rows.feature_names is not None:
            X = pd.DataFrame(X, columns=rows.feature_names)
        labels = [part.labels] if hasattr(model, "predict") else []
        weights = {} if rows.weights is None else {"sample_weight": rows.weights}
        model.fit(X, *labels, **weights)
        return self.ready(model).set_params(**own)

    def rungs(self, params: Params, *, top_only: bool) -> list[Rung]:
        return []
