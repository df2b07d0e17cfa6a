"""The restricted Boltzmann machine."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from boltztune._seeds import as_seed, derive_seed
from boltztune.engines import start_trainer
from boltztune.engines.backends import NumpyBackend
from boltztune.engines.records import Parameters, Trainer
from boltztune.engines.rows import Rows
from boltztune.engines.units import Units
from boltztune.models.greedy import Greedy
from boltztune.models.networks import Undirected
from boltztune.models.settings import Epoch, LayerPlan, plan_layers
from boltztune.models.training import base_bias, initial_parameters, run_epoch, spread_index


@dataclass
class _Stream:
    """What ``partial_fit`` carries from call to call."""

    rng: np.random.Generator
    total: np.ndarray
    n_rows: int = 0
    trainer: Trainer | None = None
    made_for: Any = None


class RBM(Greedy):
    """A restricted Boltzmann machine; it takes the place of scikit-learn's ``BernoulliRBM``.

    >>> rbm = RBM(n_components=64, random_state=0).fit(X)  # X holds values from 0 to 1
    >>> features = rbm.transform(X)

    Each step is ``Δ = learning_rate · gradient − weight_decay · W + momentum · Δ``.

    Parameters
    ----------
    n_components : int, default=100
        Hidden units.
    learning_rate : float or "auto", default="auto"
        Useful from 0.01 to 1. "auto" is 0.2, half that without centering, and a tenth with
        Gaussian units.
    weight_decay : float, default=1e-5
        Share of each weight removed per step. As in the papers, it is **not** multiplied by the
        learning rate, so values above 0.01 wipe the weights out.
    momentum : float in [0, 1), default=0.5
    algorithm : {"cd", "pcd", "fpcd"}, default="cd"
        Contrastive divergence reconstructs best. The persistent ones model the density better.
    gibbs_steps : int, default=1
    batch_size : int, default=20
    n_iter : int, default=10
        Epochs.
    centering : bool or "auto", default="auto"
        Follow the gradient of the model with its units' means subtracted, which learns faster.
        "auto" is True, but in the pretraining of a DBM.
    init_scale : float, default=0.1
        Standard deviation of the first weights.
    learning_rate_schedule : {"constant", "linear", "late"} or list, default="constant"
        "linear" falls towards 0 over all epochs, and "late" over the second half; the weight decay
        falls in step. A list gives each epoch's rate, with None for ``learning_rate``, and leaves
        the weight decay as it is.
    init_bias : {"log-odds", "zero"}, default="log-odds"
        The first visible biases: those that give the column means, or 0.
    shuffle : bool, default=True
        Shuffle the rows in every epoch.
    visible : str or list of str, default="bernoulli"
        "bernoulli" (0 to 1) or "gaussian" (any scale) for all columns, or a type for each column.
        Columns that share a name such as "categorical:colour" are a one-hot group. With "auto",
        the model takes a raw table, and fits a ``TableEncoder`` of its own.
    out_of_range : {"error", "clip"}, default="error"
        What happens to values outside 0 to 1 in columns that are not Gaussian.
    early_stopping : bool, default=False
        Stop when the validation error has not fallen for ``n_iter_no_change`` epochs, and keep the
        best epoch. Without ``X_valid``, ``validation_fraction`` of the rows are held out.
    validation_fraction : float, default=0.1
    n_iter_no_change : int, default=5
    monitor : bool, default=False
        Measure ``history_`` on up to 500 rows, not 1 row in 32, and add the log pseudo-likelihood
        of 32 rows.
    engine : {"auto", "fused", "dense"}, default="auto"
        "auto" is "fused" for Bernoulli units without gaps on the CPU.
    device : {"cpu", "cuda", "cuda:N", "torch-cpu"}, default="cpu"
        Where to train. All but "cpu" need PyTorch; the trained model does not.
    verbose : int, default=0
        If not 0, print each epoch's history to standard error.
    random_state : int, generator or None, default=None

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        Weights. They see Gaussian columns standardised.
    intercept_hidden_ : ndarray of shape (n_components,)
    intercept_visible_ : ndarray of shape (n_features,)
    history_ : DataFrame
    encoder_ : TableEncoder or None
        Set by visible="auto", and by ``tune`` on a raw table. The model then takes and returns
        such tables.
    """

    _fitted_attribute = "components_"
    _stream: _Stream | None = None
    _gibbs_backend: NumpyBackend | None = None

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Train for one epoch on ``X``, at the constant ``learning_rate``, from the current state.

        Gaussian columns keep the standardisation of the first rows that the model saw.
        """
        fitted = self.__sklearn_is_fitted__()
        raw = self._read(X) if fitted else self._training_rows(X)
        rows = replace(raw, dtype=np.float32)
        rows = rows.standardised(self._scaling if fitted else raw.own_scaling)
        (plan,) = plan_layers(self, rows, [(1, 1)], streaming=True)
        rng = np.random.default_rng(
            derive_seed(plan.seed, len(self._history)) if fitted else plan.seed
        )
        stream = self._stream or _Stream(rng, np.zeros(rows.shape[1]))
        self._stream = None  # a diverged trainer must not be used again
        stream.total += rows.mean * len(rows)
        stream.n_rows += len(rows)
        mean = stream.total / stream.n_rows

        # Centering's offsets are renewed whenever the number of rows seen has doubled.
        made_for = plan.rule, plan.engine, plan.device, rows.has_gaps, stream.n_rows.bit_length()
        if stream.trainer is None or made_for != stream.made_for or self._differs(stream.trainer):
            start = self._parameters()[0] if fitted else initial_parameters(plan, rows, stream.rng)
            seed = derive_seed(plan.seed, len(self._history)) if fitted else plan.seed
            stream.made_for, stream.trainer = (
                made_for,
                start_trainer(
                    rows,
                    start,
                    plan.rule,
                    engine=plan.engine,
                    device=plan.device,
                    seed=seed,
                    mean=mean,
                ),
            )
        epoch = Epoch(plan.rule.fast_rate, plan.weight_decay)
        record = run_epoch(stream.trainer, plan, rows, epoch, len(self._history) + 1, stream.rng)

        record["train_error"] = stream.trainer.error(rows, spread_index(len(rows), 8))
        self._history = self._history or []
        self._history.append(record)
        self._base = base_bias(rows.units, mean, stream.n_rows)
        self._set_parameters(stream.trainer.parameters())
        self._stream = stream
        return self

    def free_energy(self, X: Any) -> np.ndarray:
        """Return each row's free energy: its negative log-probability, up to a constant."""
        rows, network = self._standardised(X), self._network()
        assert isinstance(network, Undirected)
        return self._map(rows, lambda block: -network.log_weight(network.infer(block)), np.float64)

    def gibbs(self, v: Any) -> Any:
        """Take one Gibbs step from the visible states ``v``; each call makes new draws."""
        if isinstance(v, np.ndarray) and v.ndim == 1 and self.encoder_ is None:
            return self.gibbs(v[None])[0]  # as BernoulliRBM allows
        rows, network = self._standardised(v), self._network()
        if self._gibbs_backend is None:
            self._gibbs_backend = NumpyBackend(as_seed(self.random_state))
        backend = self._gibbs_backend

        def step(block: np.ndarray) -> np.ndarray:
            hidden = backend.bernoulli(network.infer(block)[-1])
            return network.units.draw(network.decode(hidden), backend)

        return self._for_user(self._map(rows, step, rows.dtype), v)

    def __getstate__(self) -> dict[str, Any]:
        # A trainer's buffers are large, may live on a GPU, and must stay writable.
        return {key: value for key, value in super().__getstate__().items() if key != "_stream"}

    def _differs(self, trainer: Trainer) -> bool:
        """Tell whether the parameters were edited since this trainer gave them."""
        return not all(map(np.array_equal, self._parameters()[0], trainer.parameters()))

    def _doubling(self, depth: int) -> Sequence[tuple[int, int]]:
        return [(1, 1)]

    def _publish(self, plans: Sequence[LayerPlan], layers: Sequence[Parameters]) -> None:
        self._set_parameters(layers[0])
        self._gibbs_backend = None

    def _set_parameters(self, layer: Parameters) -> None:
        self.components_ = layer.weights.T
        self.intercept_visible_, self.intercept_hidden_ = layer.visible_bias, layer.hidden_bias

    def _parameters(self) -> Sequence[Parameters]:
        return [Parameters(self.components_.T, self.intercept_visible_, self.intercept_hidden_)]

    def _connect(self, units: Units, layers: Sequence[Parameters], base: np.ndarray) -> Undirected:
        return Undirected(units, layers, base)


def independent_model(rows: Rows) -> RBM:
    """Return the baseline: an RBM without weights, which knows only each column's distribution."""
    model, train = RBM(1, n_iter=0), rows.for_training
    model._adopt(rows)
    model._base = train.units.independent_bias(train.mean, margin=0.5 / (len(rows) + 1))
    weights = np.zeros((rows.shape[1], 1), np.float32)
    model._set_parameters(Parameters(weights, model._base, np.zeros(1, np.float32)))
    return model
