"""What a trained RBM, DBN or DBM can do: the methods that the three share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from boltztune._limits import check_limit
from boltztune._seeds import as_seed
from boltztune.engines.backends import NumpyBackend
from boltztune.engines.records import Parameters
from boltztune.engines.rows import Rows
from boltztune.engines.units import Units
from boltztune.models import gaps, likelihood
from boltztune.models.annealing import sample_means
from boltztune.models.base import Estimator
from boltztune.models.inputs import as_matrix, check_width
from boltztune.models.networks import Network
from boltztune.models.pseudo_likelihood import log_conditionals
from boltztune.models.settings import check_values
from boltztune.models.training import mean_squared_error


class Generative(ClassNamePrefixFeaturesOutMixin, TransformerMixin, Estimator):
    """Input may be dense or sparse, and NaN marks a gap. With ``encoder_``, it is a raw table."""

    _base: np.ndarray | None = None  # the visible bias of the model without hidden units

    def transform(self, X: Any) -> np.ndarray:
        """Return the top layer's probabilities, of shape (n_rows, units in the top layer)."""
        rows, network = self._standardised(X), self._network()
        return self._map(rows, lambda block: network.infer(block)[-1], rows.dtype)

    def inverse_transform(self, X: Any) -> Any:
        """Pass top-layer probabilities down to expected visible values."""
        network, top = self._network(), as_matrix(X)
        check_width(top.shape[1], self._n_features_out, "inverse_transform")
        dtype = np.float64 if top.dtype == np.float64 else np.float32
        rows = Rows(top, Units("bernoulli", top.shape[1]), dtype=dtype)
        return self._for_user(self._map(rows, network.decode, dtype), None)

    def reconstruct(self, X: Any) -> Any:
        """Pass probabilities up to the top layer and down again, with no sampling."""
        rows = self._standardised(X)
        return self._for_user(self._map(rows, self._network().reconstruct, rows.dtype), X)

    def reconstruction_error(self, X: Any) -> float:
        """Return the squared error of ``reconstruct``, averaged over all known cells."""
        deviation = None if self._scaling is None else self._scaling.deviation
        return mean_squared_error(self._standardised(X), self._network().reconstruct, deviation)

    def score(self, X: Any, y: Any = None) -> float:
        """Return the negative of ``reconstruction_error``, so that higher is better."""
        return -self.reconstruction_error(X)

    def score_samples(self, X: Any) -> np.ndarray:
        """Return each row's log pseudo-likelihood, in nats: higher is more typical.

        A row with gaps is scored on its known columns and scaled up to the full width. A row with
        nothing known gets NaN. A DBN answers with its bottom RBM.
        """
        rows, network = self._standardised(X), self._network()
        shares = np.ones(rows.shape[1])  # a one-hot group counts as one column
        for index in rows.units.groups:
            shares[index] = 1 / index.shape[1]
        log_deviation = np.zeros_like(shares)
        if self._scaling is not None:
            log_deviation = np.log(self._scaling.deviation)

        def score(block: np.ndarray) -> np.ndarray:
            known = ~np.isnan(block)
            covered = np.where(known.any(1), known @ shares / shares.sum(), np.nan)
            return (log_conditionals(network, block) * known).sum(1) / covered - log_deviation.sum()

        return self._map(rows, score, np.float64)

    def log_likelihood(
        self,
        X: Any,
        *,
        method: str = "auto",
        n_temperatures: int = 5000,
        n_chains: int = 100,
        reverse: bool = True,
        random_state: Any = 0,
    ) -> likelihood.Likelihood:
        """Return the mean log-likelihood per row, or a lower bound on it for a stack.

        ``method="auto"`` is "exact" where the partition function has at most 2^20 terms, else
        "ais": annealed importance sampling with ``n_chains`` chains. ``reverse`` checks that with
        reverse AIS, at twice the cost, and warns when the two disagree.
        """
        check_values(method=method, n_temperatures=n_temperatures, n_chains=n_chains)
        return likelihood.log_likelihood(
            self._network(),
            self._standardised(X),
            method=method,
            n_temperatures=n_temperatures,
            n_chains=n_chains,
            reverse=reverse,
            seed=as_seed(random_state),
            warn=reverse or not isinstance(X, Rows),
        )

    def sample(
        self,
        n_samples: int = 1,
        *,
        burn_in: int = 1000,
        probabilities: bool = False,
        random_state: Any = None,
    ) -> Any:
        """Draw rows from the model, each from a chain annealed over ``burn_in`` Gibbs sweeps.

        With ``probabilities``, return the last step's expected values, which make smoother images.
        Columns that an encoder knows as grey levels or fractions always get those.
        """
        check_values(n_samples=n_samples, burn_in=burn_in)
        network, backend = self._network(), NumpyBackend(as_seed(random_state))
        check_limit("unpacked_bytes", 8 * n_samples * network.units.n_columns, "n_samples")
        means = sample_means(network, n_samples, burn_in, backend)
        return self._for_user(means if probabilities else self._draw(means, backend), None)

    def impute(
        self,
        X: Any,
        *,
        draw: bool = False,
        n_sweeps: int = 200,
        return_std: bool = False,
        random_state: Any = 0,
    ) -> Any:
        """Return ``X`` with each gap replaced by its expected value, or by a ``draw``.

        Known cells come back untouched. ``return_std`` adds an array with the conditional standard
        deviation of each model column; it is 0 where the value was known.
        """
        check_values(n_sweeps=n_sweeps)
        rows, network = self._read(X), self._network()
        check_limit("unpacked_bytes", 8 * len(rows) * rows.shape[1], "impute's result")
        backend = NumpyBackend(as_seed(random_state))
        filled = np.array(rows.dense())
        spread = np.zeros(filled.shape, filled.dtype)
        incomplete = np.flatnonzero(np.isnan(filled).any(1))
        done = 0
        for block in rows.take(incomplete).standardised(self._scaling).blocks():
            index = incomplete[done : done + len(block)]
            filling = gaps.fill(network, block, n_sweeps, backend)
            values = self._in_users_units(
                self._draw(filling.last, backend) if draw else filling.mean
            )
            filled[index] = np.where(np.isnan(block), values, filled[index])
            spread[index] = np.sqrt(filling.variance)
            done += len(block)
        if self._scaling is not None:
            spread *= self._scaling.deviation
        if self.encoder_ is not None and not isinstance(X, Rows):
            result = self.encoder_.fill(X, filled)
        else:
            result = _like(filled, X)
        return (result, spread) if return_std else result

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags

    @property
    def _n_features_out(self) -> int:
        check_is_fitted(self)
        return len(self._parameters()[-1].hidden_bias)

    def _parameters(self) -> Sequence[Parameters]:
        """Return the layers as the public attributes hold them now."""
        raise NotImplementedError

    def _connect(self, units: Units, layers: Sequence[Parameters], base: np.ndarray) -> Network:
        raise NotImplementedError

    def _network(self) -> Network:
        check_is_fitted(self)
        layers = self._parameters()
        units = self._units or Units(self.visible, len(layers[0].visible_bias))
        return self._connect(
            units, layers, layers[0].visible_bias if self._base is None else self._base
        )

    def _map(self, rows: Rows, function: Callable[[np.ndarray], np.ndarray], dtype: type) -> Any:
        """Apply ``function`` block by block, into one array that is allocated once."""
        widest = max(max(layer.weights.shape) for layer in self._parameters())
        result: Any = None
        done = 0
        for block in rows.blocks(widest):
            part = function(block)
            if result is None:
                check_limit("unpacked_bytes", len(rows) * part[:1].nbytes, "The result")
                result = np.empty((len(rows), *part.shape[1:]), dtype)
            result[done : done + len(part)] = part
            done += len(part)
        return result

    def _draw(self, means: np.ndarray, backend: NumpyBackend) -> np.ndarray:
        """A grey level is a unit's probability; a draw of it would be black or white."""
        drawn = self._network().units.draw(means, backend)
        return drawn if self.encoder_ is None else np.where(self.encoder_._is_graded, means, drawn)

    def _in_users_units(self, values: np.ndarray) -> np.ndarray:
        if self._scaling is None:
            return values
        return values * self._scaling.deviation + self._scaling.offset

    def _for_user(self, values: np.ndarray, X: Any) -> Any:
        values = self._in_users_units(values)
        if self.encoder_ is None or isinstance(X, Rows):
            return values
        table = self.encoder_.inverse_transform(values, tidy=True)
        if isinstance(table, pd.DataFrame) and isinstance(X, pd.DataFrame):
            table.index, table.columns = X.index, pd.Index(self.encoder_.used_columns(X))
        return table


def _like(values: np.ndarray, X: Any) -> Any:
    if isinstance(X, pd.DataFrame):
        return pd.DataFrame(values, index=X.index, columns=X.columns)
    return values
