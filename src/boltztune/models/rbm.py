"""The restricted Boltzmann machine."""

import copy
from collections.abc import Callable
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from numpy.typing import ArrayLike

from boltztune._errors import InputError
from boltztune._host import count_workers, one_blas_thread
from boltztune._limits import check_count, check_limit
from boltztune._seeds import as_seed
from boltztune._types import Seed, TableLike
from boltztune.inference.couplings import couplings
from boltztune.inference.sampling import sweep_cells
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network, Parameters
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units
from boltztune.models.answers.drawing import drawn_means
from boltztune.models.arguments.arrays import with_weights
from boltztune.models.arguments.calls import read, read_for_training, with_units_named
from boltztune.models.ensemble import joined, member
from boltztune.models.fitted import Fitted
from boltztune.models.generative import Generative, Values
from boltztune.models.parameters.planning import check_parameters, plan_stack
from boltztune.models.parameters.settings import Auto, count, option
from boltztune.training.plans import Epoch
from boltztune.training.run import Learnt, Record, Run
from boltztune.training.streaming import Stream

COUPLING_ROWS = 4000


@dataclass(repr=False, eq=False)
class RBM(Generative):
    """A restricted Boltzmann machine; it takes the place of scikit-learn's ``BernoulliRBM``.

    Each step is ``Δ = learning_rate · gradient − weight_decay · W + momentum · Δ``.

    Parameters
    ----------
    n_components : int, default=100
        Hidden units. With ``direct=True`` it may be 0, for an Ising or Potts model.
    learning_rate : float or "auto", default="auto"
        Useful from 0.01 to 1. "auto" is 0.2, half that without centering, a tenth with Gaussian
        columns, and a quarter or less with real hidden units. For ptt it is 0.5, and half that
        with Gaussian columns. For pl it is 0.03, and less for batches below 64.
    weight_decay : float, default=1e-5
        Share of each weight removed per step. As in the papers, it is **not** multiplied by the
        learning rate, so values above 0.01 wipe the weights out.
    momentum : float in [0, 1) or "auto", default="auto"
        Share of each step that carries over to the next. "auto" is 0.5, and 0.9 for an RBM by pl.
    algorithm : {"auto", "cd", "pcd", "fpcd", "ptt", "pl"}, default="auto"
        Contrastive divergence reconstructs best. The persistent ones model the density better.
        "ptt", trajectory tempering, also learns the modes' shares, and leaves the model with its
        log Z and with samples. "pl", exact pseudo-likelihood, fills a table's gaps best; it steps
        by Adam, and keeps a running average of the parameters. "auto" is "pl" for binned or
        ordinal units, but not with Gaussian ones, ``n_chains``, "adam" or ``l1_penalty``, nor in
        a deep DBM. Otherwise it is "cd".
    gibbs_steps : int, default=1
        Sweeps of the chains in each step; pl ignores it.
    batch_size : int or "auto", default="auto"
        Rows in each step. "auto" is 20, and 64 for an RBM by pl.
    n_chains : int or None, default=None
        The persistent chains of pcd and ptt. None is ``batch_size``, but 200 for ptt.
    solver : {"sgd", "adam"}, default="sgd"
        Adam takes ``momentum`` as its first decay, and rates from 0.001 to 0.03; "auto" is 0.005.
        Like ``n_chains`` and ``l1_penalty``, it goes with cd, pcd and ptt.
    l1_penalty : float, default=0
        This times the weights' summed sizes is taken off the mean log-likelihood. Useful from
        0.0001 to 0.01.
    l2_penalty : float or "auto", default="auto"
        For pl only: half of this times the squared weights is taken off the pseudo-likelihood's
        sum over all rows, so it counts for less as rows grow. Strong relations pay less than their
        square. Useful from 1 to 100; "auto" grows with the number of columns, and is 12 in a stack.
    likelihood_weight : float, default=0.1
        For pl only: the log-likelihood is added this many times, by as many chains as a batch has
        rows, up to 128. That removes modes far from the data. 0 is faster; above 0.2, learning
        gets noisy.
    n_iter : int, default=10
        Epochs. For pl, an epoch repeats few rows until it has taken 100 steps.
    centering : bool or "auto", default="auto"
        Follow the gradient of the model with its units' means subtracted, which learns faster.
        "auto" is True, but in the pretraining of a DBM.
    init_scale : float, default=0.1
        Standard deviation of the first weights.
    hidden : {"bernoulli", "relu", "gaussian"} or UnitType subclass, default="bernoulli"
        "gaussian" units are normal around their input, and "relu" ones are that, truncated at 0.
        ptt needs bits. With other units, only cd, pcd and fpcd on bits have kernels.
    dropout : float in [0, 1), default=0
        Share of the hidden units that each row leaves out of a step, and out of its chain. The
        weights are scaled afterwards, so the result is a plain RBM. For cd, pcd and fpcd.
    temperature : float, default=1
        Divides the hidden units' input in training, and so softens them. For cd, pcd and fpcd.
    learning_rate_schedule : {"auto", "constant", "linear", "late"} or list, default="auto"
        "linear" falls towards 0 over all epochs, and "late" over the second half; the weight decay
        falls in step. A list gives each epoch's rate, with None for ``learning_rate``, and leaves
        the weight decay as it is. "auto" is "late" in a ``fit`` by ptt, and else "constant".
    init_bias : {"log-odds", "zero"}, default="log-odds"
        The first visible biases: those that give the column means, or 0.
    shuffle : bool, default=True
        Shuffle the rows in every epoch.
    visible : str, UnitType subclass, a list of those, or None, default=None
        "bernoulli" (0 to 1) or "gaussian" (any scale) for all columns, or a type for each column,
        also "binned" or "ordinal". Columns that share a name such as "categorical:colour" are a
        one-hot group. With "auto", the model takes a raw table and fits a ``TableEncoder`` of its
        own, whose numbers it cuts into bins; "binned" does so in fine-tuned models and sparse
        matrices too. None means "auto" for a DataFrame that holds more than 0 to 1, and else
        "bernoulli".
    schema : path, mapping or None, default=None
        With ``visible="auto"`` or ``"binned"``: column types and spellings of gaps to take as
        given, as in ``TableEncoder``. A model from ``tune`` has those of its file.
    min_count : int, default=5
        In a raw table, the categories that fewer rows have are pooled, and never named in samples
        or files. Declared and ordered categories, labels and the letters of an alignment are not.
    direct : bool or "auto", default="auto"
        Also train a machine with direct couplings between each number and the other columns. It
        has half the hidden units, and fills the gaps: it follows trends beyond the training range,
        and keeps slopes and exact relations. "auto" is True for pl on a table with binned numbers.
        On bits and categories alone, True couples every pair of columns, in one machine that gives
        all answers.
    n_models : int, default=1
        The size of an ensemble, which fills gaps by averaging. Its members differ in their seeds
        and, with pl, in their penalties. The other methods answer with the first.
    n_jobs : int or None, default=-1
        Threads that train the members; -1 is all cores. The result does not depend on it.
    out_of_range : {"error", "clip"}, default="error"
        What happens to values outside 0 to 1 in Bernoulli columns and one-hot groups.
    early_stopping : bool, default=False
        Stop when the validation error has not fallen for ``n_iter_no_change`` epochs, and keep the
        best epoch. Without ``X_valid``, ``validation_fraction`` of the rows are held out.
    validation_fraction : float in [0, 1), default=0.1
        Share of the rows that early stopping holds out.
    n_iter_no_change : int, default=5
        Epochs without a better validation error, after which early stopping ends the training.
    monitor : bool, default=False
        Measure ``history_`` on up to 500 rows, not 1 row in 32 (8 to 256 of them), and add the log
        pseudo-likelihood of 32 rows.
    engine : {"auto", "fused", "dense"}, default="auto"
        Compiled kernels, or matrix products. On the CPU, "auto" is "fused" for Bernoulli units
        without gaps, for pl and ptt, and with ``n_chains``, "adam" or ``l1_penalty``. If the
        kernels cannot be loaded, the plain engine runs, with a warning.
    device : {"cpu", "cuda", "cuda:N", "torch-cpu"}, default="cpu"
        Where to train. All but "cpu" need PyTorch; the trained model does not. ptt needs the CPU.
    verbose : int, default=0
        If not 0, print each epoch's history to standard error.
    random_state : int, generator or None, default=None
        Seeds the training and ``gibbs``.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_visible_units)
        Weights. A column of ``X`` has one unit, or one for each of its bins or categories. They
        see Gaussian columns standardised.
    couplings_ : ndarray of shape (n_visible_units, n_visible_units) or None
        With ``direct=True`` on bits and categories, the coupling J of each pair of units. The
        energy falls by J if both are on, so spins of ±1 are coupled by J / 4.
    intercept_hidden_ : ndarray of shape (n_components,)
        The hidden units' biases.
    intercept_visible_ : ndarray of shape (n_visible_units,)
        The visible units' biases.
    history_ : DataFrame
        A row for each epoch, with its rate and its errors.
    encoder_ : TableEncoder or None
        Set by visible="auto" or "binned", and by ``tune`` on a raw table. The model then takes and
        returns such tables.
    n_features_in_ : int
        The number of columns that ``fit`` saw.

    Examples
    --------
    >>> import boltztune as bt
    >>> from sklearn.datasets import load_digits
    >>> X = load_digits().data / 16
    >>> bt.RBM(n_components=32, random_state=0).fit(X).transform(X).shape
    (1797, 32)
    """

    architecture = "rbm"
    _weights_attribute = "components_"
    n_components: int = count(100, least=0, per_layer=True)
    _: KW_ONLY
    direct: bool | Auto = option("auto", True, False)  # noqa: RUF009
    n_models: int = count(1)
    n_jobs: int | None = -1

    if TYPE_CHECKING:  # the dataclass must not take them for parameters
        _stream: Stream | None = None
        _gibbs_backend: NumpyBackend | None = None
    else:
        _stream = _gibbs_backend = None

    def _fit_with(self, train: Callable[..., Fitted], rows: Rows) -> Fitted:
        if check_count(self.n_models, "n_models") == 1:
            return train(self)
        check_parameters(self, rows)
        seeded = copy.copy(self).set_params(random_state=as_seed(self.random_state))
        members = [member(seeded, number, rows) for number in range(self.n_models)]
        jobs = (delayed(train)(x, is_first=at == 0) for at, x in enumerate(members))
        with one_blas_thread():
            return joined(Parallel(count_workers(self.n_jobs), backend="threading")(jobs))

    def partial_fit(
        self, X: TableLike, y: None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Train for one epoch, at the constant ``learning_rate``, from the current state.

        Of an ensemble, or a model with direct couplings, the plain RBM goes on alone.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
            Numbers keep the standardisation and the bins of the first rows that the model saw.
        y : ignored
        sample_weight : array of shape (n_rows,), optional
            As in ``fit``.

        Examples
        --------
        >>> import boltztune as bt
        >>> rbm = bt.RBM(4).partial_fit([[0, 0, 1]]).partial_fit([[1, 1, 0], [0, 0, 1]])
        >>> len(rbm.history_)
        2
        """
        if self.direct is True:
            raise InputError('partial_fit trains no direct couplings. Use fit, or direct="auto".')
        before = self.fitted_ if self.__sklearn_is_fitted__() else None
        if before is None:
            self._refuse_ensemble("partial_fit")
            rows, encoder = read_for_training(self, X, sample_weight)
            current, history, names = None, list[Record](), rows.feature_names
        else:
            rows, encoder = replace(read(self, before, X).rows, dtype=np.float32), before.encoder
            rows = with_weights(rows, sample_weight)
            current, names = before.network.layers[0], before.feature_names
            history = list(before.history)
        (plan,) = plan_stack(with_units_named(self, encoder), rows, streaming=True).layers
        if current is not None and len(current.hidden_bias) != plan.n_hidden:
            raise InputError(
                f"n_components is {plan.n_hidden}, but the model has {len(current.hidden_bias)} "
                "hidden units. Set it back to go on, or call fit to start anew."
            )
        if before is not None and before.network.layer_units[1].visible != plan.rule.hidden:
            raise InputError("hidden has changed. Set it back to go on, or call fit to start anew.")
        plan = replace(plan, epochs=(Epoch(plan.rule.learning_rate, plan.weight_decay),))

        def present(learnt: Learnt, new: list[Record]) -> Fitted:
            return Fitted(
                learnt.network, history + new, names, encoder, by_cells=plan.rule.algorithm == "pl"
            )

        stream, self._stream = self._stream or Stream(), None  # if it diverges, it must not stay
        stage = stream.stage(plan, rows, current, len(history))
        run = Run(iter([stage]), 1, present, self._print_if_verbose)
        run.advance()
        backend = self._gibbs_backend
        self.fitted_ = run.snapshot()
        self._stream, self._gibbs_backend = stream, backend
        return self

    def free_energy(self, X: TableLike) -> np.ndarray:
        """Return each row's free energy: its negative log-probability, up to a constant.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
            Gaps count with their mean-field values.

        Returns
        -------
        energies : ndarray of shape (n_rows,)
        """
        fitted = self.fitted_
        rows, network = read(self, fitted, X).rows, fitted.network
        assert isinstance(network, Network)
        if (pairwise := fitted.pairwise) is not None:
            return rows.map(lambda x: -pairwise.log_weights(network.infer(x)[0]), np.float64, 0)
        return rows.map(lambda x: network.free_energy(network.infer(x)), np.float64, network.widest)

    def couplings(self, X: TableLike | None = None, *, random_state: Seed = 0) -> pd.DataFrame:
        """Return how strongly each pair of columns depends on each other directly.

        In a protein family, the strongest pairs of distant sites are contacts in the fold.

        Parameters
        ----------
        X : array, sparse matrix or DataFrame of shape (n_rows, n_columns), optional
            Rows around which the model is taken to be pairwise. The default is its own samples.
        random_state : int, generator or None, default=0
            Seeds the samples, or the choice of 4,000 rows from a longer ``X``.

        Returns
        -------
        couplings : DataFrame of shape (n_variables, n_variables)
            Symmetric, with 0 on the diagonal; a one-hot group is one variable. What a pair would
            have by its columns' averages is subtracted, so weak pairs lie on both sides of 0.

        Examples
        --------
        >>> import numpy as np
        >>> import boltztune as bt
        >>> X = np.random.default_rng(0).integers(2, size=(500, 5))[:, [0, 1, 2, 3, 4, 0]]
        >>> int(bt.RBM(4, n_iter=50, random_state=0).fit(X).couplings()[0].idxmax())
        5
        """
        fitted = self.fitted_
        network, units = fitted.network, fitted.units
        assert isinstance(network, Network)
        check_limit("unpacked_bytes", 32 * units.n_variables**2, "The couplings")
        backend = NumpyBackend(as_seed(random_state))
        if X is None:
            states = units.draw(drawn_means(fitted, COUPLING_ROWS, None, backend), backend)
        else:
            rows = read(self, fitted, X).rows
            states = rows.states(rows.epoch_order(backend.rng, shuffle=True)[:COUPLING_ROWS])
        names = _variable_names(fitted)
        direct = None if fitted.pairwise is None else fitted.pairwise.couplings
        return pd.DataFrame(couplings(network, states, direct), index=names, columns=names)

    def gibbs(self, v: TableLike) -> Values:
        """Take one Gibbs step. Each call makes new draws.

        Parameters
        ----------
        v : array, sparse matrix or DataFrame of shape (n_rows, n_columns)
            The visible states to start from.

        Returns
        -------
        v_new : ndarray or DataFrame of shape (n_rows, n_columns)
        """
        if isinstance(v, np.ndarray) and v.ndim == 1 and self.encoder_ is None:
            return self.gibbs(v[None])[0]  # as BernoulliRBM allows
        fitted = self.fitted_
        given, network = read(self, fitted, v), fitted.network
        assert isinstance(network, Network)
        self._gibbs_backend = self._gibbs_backend or NumpyBackend(as_seed(self.random_state))
        backend, units = self._gibbs_backend, fitted.units

        def step(visible: np.ndarray) -> np.ndarray:
            states = network.infer(visible)
            if fitted.pairwise is None:
                network.sweep(states, backend)
            else:
                every, drawn = np.ones(units.n_variables, bool), units.draw(states[0], backend)
                states[0] = sweep_cells(fitted.pairwise.as_field, drawn, every, 1, backend)
            return network.units.drawn_values(states[0], backend.rng)

        return given.decoded(given.rows.map(step, given.rows.dtype, network.widest))

    @property
    def couplings_(self) -> np.ndarray | None:
        return self.fitted_.couplings

    def __getstate__(self) -> dict[str, Any]:
        # A trainer's buffers are large, may live on a GPU, and must stay writable.
        return {key: value for key, value in super().__getstate__().items() if key != "_stream"}

    def _show_weights(self, fitted: Fitted) -> None:
        (layer,) = fitted.network.layers
        self.components_ = layer.weights.T
        self.intercept_visible_, self.intercept_hidden_ = layer.visible_bias, layer.hidden_bias
        self._stream = self._gibbs_backend = None

    def _with_present_weights(self, fitted: Fitted | None) -> Fitted:
        layer = Parameters(self.components_.T, self.intercept_visible_, self.intercept_hidden_)
        if fitted is None:  # the user has set the weights by hand
            units = Units.named(self.visible or "bernoulli", len(layer.visible_bias))
            fitted = Fitted(Network(units, [layer], hidden=[Units.named(self.hidden, 1)]))
        base = layer.visible_bias if fitted.network.base is None else fitted.network.base
        hidden = [Units.named(x.visible, len(layer.hidden_bias)) for x in fitted.network.hidden]
        return replace(fitted, network=Network(fitted.units, [layer], base, hidden=hidden))


def _variable_names(fitted: Fitted) -> list[Any]:
    if fitted.encoder is not None and len(fitted.encoder.spans) == fitted.units.n_variables:
        return [span.name for span in fitted.encoder.spans]
    units, names = fitted.units, fitted.feature_names
    kinds = np.broadcast_to(units.visible, units.n_columns)
    return [
        str(kinds[column]).partition(":")[2] or (column if names is None else names[column])
        for column in units.first_columns.tolist()
    ]


def independent_model(rows: Rows) -> RBM:
    """Return the baseline: an RBM without weights, which knows only each column's distribution."""
    units = rows.calibrated.units
    bias = units.independent_bias(rows.calibrated.mean, margin=0.5 / (len(rows) + 1))
    layer = Parameters(np.zeros((units.n_units, 1), np.float32), bias, np.zeros(1, np.float32))
    model = RBM(1, n_iter=0)
    model.fitted_ = Fitted(Network(units, [layer], bias), feature_names=rows.feature_names)
    return model
