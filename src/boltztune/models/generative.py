"""The methods that an RBM, a DBN and a DBM share."""

import warnings
from collections.abc import Callable, Mapping
from typing import Any, Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags

from boltztune._errors import BoltztuneWarning, InputError
from boltztune._seeds import as_seed
from boltztune._types import OnProgress, Seed, TableLike
from boltztune.inference import likelihood
from boltztune.inference.outlier_scores import row_scores
from boltztune.inference.reconstruction import squared_error
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.rows import Rows
from boltztune.models.answers.drawing import Order, draw_table
from boltztune.models.answers.filling import fill_rows
from boltztune.models.answers.obeying import note_on_blanks
from boltztune.models.arguments.arrays import as_matrix, check_width
from boltztune.models.arguments.calls import (
    read,
    read_for_training,
    read_for_validation,
    with_units_named,
)
from boltztune.models.arguments.partitions import by_partition
from boltztune.models.estimator import Estimator
from boltztune.models.fitted import Fitted
from boltztune.models.parameters.planning import hold_out, plan_stack
from boltztune.models.parameters.settings import check_values
from boltztune.tables import TableEncoder
from boltztune.training.cache import LayerCache
from boltztune.training.diagnosis import find_fault
from boltztune.training.greedy import Data, base_bias
from boltztune.training.lost_modes import warn_of_lost_modes
from boltztune.training.pretraining import pretraining_stages
from boltztune.training.run import Learnt, OnEpoch, Record, Run

Values: TypeAlias = np.ndarray | pd.DataFrame  # a table where the model has an encoder


class Generative(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Input may be dense or sparse, and NaN marks a gap. With ``encoder_``, it is a raw table."""

    def fit(
        self,
        X: TableLike,
        y: None = None,
        *,
        X_valid: TableLike | None = None,
        on_epoch: OnEpoch | None = None,
        cache: LayerCache | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> Self:
        """Train the model. A failed fit leaves it as it was.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
        y : ignored
        X_valid : like ``X``, optional
            Rows whose error is added to ``history_`` and steers early stopping.
        on_epoch : callable, optional
            Called as ``on_epoch(layer, epoch, snapshot)``, where ``snapshot()`` returns the layers
            trained so far as a fitted model. It may raise to abandon the fit.
        cache : private
            Where a search keeps the lower layers that its trials share.
        sample_weight : array of shape (n_rows,), optional
            A weight of 2 means the row twice. If some weight is not a whole number, each epoch
            draws as many rows as have any weight, in proportion to it. The errors in ``history_``
            and early stopping take no account of weights.
        """
        rows, encoder = read_for_training(self, X, sample_weight)

        def train(model: Any, is_first: bool = True) -> Fitted:
            run = model._start(rows, encoder, X_valid, cache, is_first, cells_only=not is_first)
            run.advance(on_epoch=on_epoch if is_first else None)
            return run.snapshot().fitted_

        fitted = with_units_named(self, encoder)._fit_with(train, rows)
        is_plain = fitted.fine_tuned is None and fitted.couplings is None
        if fitted.history and is_plain and not isinstance(X, Rows):
            fault = find_fault(fitted.network, rows)
            if fault:
                warnings.warn(fault, BoltztuneWarning, stacklevel=2)
            else:
                warn_of_lost_modes(fitted.network, rows, fitted.layer_parameters[0]["algorithm"])
        self.fitted_ = fitted
        return self

    def _fit_with(self, train: Callable[..., Fitted], rows: Rows) -> Fitted:
        return train(self)

    def start(
        self,
        X: TableLike,
        y: None = None,
        *,
        X_valid: TableLike | None = None,
        cache: LayerCache | None = None,
        records_error: bool = True,
        cells_only: bool = False,
    ) -> Run[Self]:
        """Begin a training that can be paused. The model itself is not changed.

        Parameters
        ----------
        X, y, X_valid, cache
            As in ``fit``.
        records_error : bool, default=True
            Whether ``history_`` gets the training error, which takes a little time.
        cells_only : private
            Whether the model is only to fill gaps and score cells, as in a search's trials.

        Returns
        -------
        run : object
            ``run.advance(epochs)`` trains on, until ``run.is_over``. ``run.snapshot()`` returns a
            fitted model, which at the end equals that of ``fit``.

        Examples
        --------
        >>> import boltztune as bt
        >>> run = bt.RBM(4, n_iter=20).start([[0, 0, 1], [1, 1, 0]] * 50)
        >>> run.advance(5)
        >>> len(run.snapshot().history_), run.is_over
        (5, False)
        """
        self._refuse_ensemble("start")
        return self._start(*read_for_training(self, X), X_valid, cache, records_error, cells_only)

    def _refuse_ensemble(self, method: str) -> None:
        if getattr(self, "n_models", 1) != 1:
            raise InputError(f"{method} trains a single model. Use fit, or n_models=1.")

    def _start(
        self,
        rows: Rows,
        encoder: TableEncoder | None,
        X_valid: TableLike | None,
        cache: LayerCache | None,
        records_error: bool,
        cells_only: bool = False,
    ) -> Run[Self]:
        plan, data = plan_stack(with_units_named(self, encoder), rows), Data(rows)
        if X_valid is not None:
            data = Data(rows, read_for_validation(self, X_valid, rows, encoder))
        elif self.early_stopping:
            parts = hold_out(rows, self.validation_fraction, plan.layers[0].seed)
            data = Data(*map(rows.take, parts))

        def present(learnt: Learnt, history: list[Record]) -> Any:
            return self._copy_with(Fitted.of(learnt, history, plan, rows, encoder))

        base = base_bias(rows.units, rows.mean, rows.epoch_length)
        stages = pretraining_stages(
            plan, data, base, cache=cache, records_error=records_error, cells_only=cells_only
        )
        return Run(stages, plan.n_epochs, present, self._print_if_verbose)

    @by_partition
    def transform(self, X: TableLike) -> np.ndarray:
        """Return each row's features: the top layer's probabilities, or an autoencoder's code.

        Returns
        -------
        features : ndarray of shape (n_rows, n_top_units)
            float32 for bits and grey values in float32, and otherwise float64.
        """
        fitted = self.fitted_
        rows, network = read(self, fitted, X).rows, fitted.coder
        return rows.map(lambda states: network.infer(states)[-1], rows.dtype, network.widest)

    def inverse_transform(self, X: ArrayLike) -> Values:
        """Pass features down to expected visible values.

        Returns
        -------
        values : ndarray or DataFrame of shape (n_rows, n_columns)
        """
        fitted, top = self.fitted_, as_matrix(X)
        check_width(top.shape[1], self._n_features_out, "inverse_transform")
        return fitted.as_table(_expected_values(fitted, Rows.of_states(top), fitted.coder.decode))

    @by_partition
    def reconstruct(self, X: TableLike) -> Values:
        """Pass probabilities up to the top layer and down again, with no sampling.

        Returns
        -------
        values : ndarray or DataFrame of shape (n_rows, n_columns)
        """
        fitted = self.fitted_
        given = read(self, fitted, X)
        return given.decoded(_expected_values(fitted, given.rows, fitted.coder.reconstruct))

    def reconstruction_error(self, X: TableLike) -> float:
        """Return the squared error of ``reconstruct``, averaged over all known cells.

        Returns
        -------
        error : float
            Numbers count in their own units.
        """
        fitted = self.fitted_
        return squared_error(read(self, fitted, X).rows, fitted.coder.reconstruct).of_values

    def score(self, X: TableLike, y: None = None) -> float:
        """Return the negative of ``reconstruction_error``, so that higher is better."""
        return -self.reconstruction_error(X)

    @by_partition
    def score_samples(self, X: TableLike) -> np.ndarray:
        """Return each row's log pseudo-likelihood, in nats: higher is more typical.

        With binned numbers it is the outlier score: the mean of that and of the log-likelihood of
        independent columns. A row with gaps is scored on its known columns and scaled up to the
        full width. A stray, or a category that training never saw, costs 100 nats, and each cell of
        a broken rule 10. A DBN answers with its bottom RBM.

        Returns
        -------
        scores : ndarray of shape (n_rows,)
            NaN for a row with nothing known.
        """
        fitted = self.fitted_
        given = read(self, fitted, X)
        return given.charged(row_scores(fitted.scorer(given.rows), given.rows), fitted.encoder)

    def log_likelihood(
        self,
        X: TableLike,
        *,
        method: Literal["auto", "exact", "ladder", "ais"] = "auto",
        n_temperatures: int = 5000,
        n_chains: int = 100,
        n_repeats: int = 5,
        reverse: bool = True,
        random_state: Seed = 0,
    ) -> likelihood.Likelihood:
        """Return the mean log-likelihood per row, or a lower bound on it for a stack.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
        method : {"auto", "exact", "ladder", "ais"}, default="auto"
            "auto" is "exact" where the partition function has at most 2^20 terms, else the
            "ladder" that ptt leaves, and else annealed importance sampling (AIS) from each mode.
        n_temperatures, n_chains : int, default=5000 and 100
            The effort of each repeat of AIS. It takes a ninth of the temperatures, then a third
            and then all, until the repeats agree.
        n_repeats : int, default=5
            The independent estimates, each with its own search for modes. One is a quick look,
            which takes all the temperatures and is never trusted.
        reverse : bool, default=True
            Check AIS with reverse AIS, and do not trust it when that finds more mass.
            With "auto", check the ladder with AIS, and report AIS if that finds more.
        random_state : int, generator or None, default=0
            Seeds the estimate of log Z.

        Examples
        --------
        >>> import boltztune as bt
        >>> X = [[0, 0, 1], [1, 1, 0]] * 50
        >>> bt.RBM(4, n_iter=50, random_state=0).fit(X).log_likelihood(X).value > -2
        True
        """
        check_values(
            method=method, n_temperatures=n_temperatures, n_chains=n_chains, n_repeats=n_repeats
        )
        fitted = self.fitted_
        return likelihood.log_likelihood(
            fitted.pairwise or fitted.network,
            read(self, fitted, X).rows,
            fitted.equilibrium,
            method=method,
            effort=likelihood.Effort(n_temperatures, n_chains, reverse, n_repeats),
            seed=as_seed(random_state),
            warn=(reverse and n_repeats > 1) or not isinstance(X, Rows),
        )

    def sample(
        self,
        n_samples: int = 1,
        *,
        given: Mapping[Any, Any] | None = None,
        gaps: bool = True,
        burn_in: int | None = None,
        probabilities: bool = False,
        on_progress: OnProgress | None = None,
        random_state: Seed = None,
    ) -> Values:
        """Draw new rows like those of training, with their label if one was set apart.

        A table's rows obey its rules, have new identifiers, and hold no value of a single row.

        Parameters
        ----------
        n_samples : int, default=1
            The number of rows.
        given : mapping, optional
            Values that every row is to have, by column name or position.
        gaps : bool, default=True
            Leave a table's cells empty as often as training did by accident. Cells that do not
            apply are empty either way.
        burn_in : int, optional
            Draw from the model's own equilibrium, by annealing over so many Gibbs sweeps, such as
            1000. A model from ptt starts from its own samples and takes a quarter as many, and an
            RBM from pl a tenth, cell by cell. After cd and pcd, its modes have lopsided shares.
        probabilities : bool, default=False
            Return the last step's expected values, which make smoother images. Columns that an
            encoder knows as grey levels or fractions always get those.
        on_progress : callable, optional
            Called as ``on_progress(n_done, n_samples)``.
        random_state : int, generator or None, default=None
            Seeds the draws.

        Returns
        -------
        rows : ndarray or DataFrame of shape (n_samples, n_columns)

        Examples
        --------
        >>> import boltztune as bt
        >>> bt.RBM(4).fit([[0, 0, 1], [1, 1, 0]] * 50).sample(5, random_state=0).shape
        (5, 3)
        >>> rbm = bt.RBM(4, n_iter=50, random_state=0).fit([[0, 0, 1], [1, 1, 0]] * 50)
        >>> rbm.sample(100, given={0: 1}, random_state=0).mean(0).round().tolist()
        [1.0, 1.0, 0.0]
        """
        order = Order(n_samples, burn_in, probabilities, given, on_progress, gaps)
        return draw_table(self.fitted_, order, NumpyBackend(as_seed(random_state)))

    @by_partition
    def impute(
        self,
        X: TableLike,
        *,
        draw: bool = False,
        n_sweeps: int = 200,
        return_std: bool = False,
        rounded: bool = True,
        fill_all: bool = False,
        n_jobs: int | None = -1,
        on_progress: OnProgress | None = None,
        random_state: Seed = 0,
    ) -> Values | tuple[Values, np.ndarray]:
        """Fill the gaps. Known cells come back untouched.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
        draw : bool, default=False
            Fill with a random draw in place of the expected value.
        n_sweeps : int, default=200
            Gibbs sweeps to average over; for each member of an ensemble.
        return_std : bool, default=False
            Return the deviations too.
        rounded : bool, default=True
            Round to the decimals of a raw table's column. Without it, a column of floats gets the
            expected value itself, which has a lower squared error.
        fill_all : bool, default=False
            Also fill the gaps that do not apply by a rule in ``encoder_.rules_``.
        n_jobs : int or None, default=-1
            Threads, for an RBM with bins or from pl; -1 is all cores. They change no result.
        on_progress : callable, optional
            Called as ``on_progress(n_done, n_rows)``, counting the rows that have gaps.
        random_state : int, generator or None, default=0
            Seeds the chains.

        Returns
        -------
        filled : like ``X``
        deviations : ndarray, only with ``return_std``
            The conditional standard deviation of each of the model's columns; 0 where known.

        Examples
        --------
        >>> import boltztune as bt
        >>> rbm = bt.RBM(4, n_iter=50, random_state=0).fit([[0, 0, 1], [1, 1, 0]] * 50)
        >>> rbm.impute([[1, float("nan"), 0]]).round()
        array([[1., 1., 0.]])
        """
        given = read(self, self.fitted_, X)
        filling = fill_rows(
            self.fitted_,
            given.rows,
            draw=draw,
            n_sweeps=n_sweeps,
            return_std=return_std,
            fill_all=fill_all,
            n_jobs=n_jobs,
            on_progress=on_progress,
            random_state=random_state,
        )
        note = note_on_blanks(self.fitted_.encoder, filling)
        if note and not isinstance(X, Rows):
            warnings.warn(note, BoltztuneWarning, stacklevel=2)
        filled = given.filled(filling.values, tidy=rounded)
        return (filled, filling.deviations) if return_std else filled

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        return len(self.fitted_.network.layers[-1].hidden_bias)


def _expected_values(
    fitted: Fitted, rows: Rows, visible_means: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    dtype = np.float64 if fitted.units.recodes else rows.dtype
    to_values = fitted.units.expected_values
    return rows.map(lambda x: to_values(visible_means(x)), dtype, fitted.network.widest)
