"""Stacks of RBMs: the deep belief network and the deep Boltzmann machine."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Literal

from boltztune.machine.belief import AnyNetwork, belief_network
from boltztune.machine.network import Network, Parameters
from boltztune.models.fitted import Fitted
from boltztune.models.generative import Generative
from boltztune.models.parameters.settings import count, number, option
from boltztune.models.rbm import RBM


@dataclass(repr=False, eq=False)
class Stack(Generative):
    """Its public weights are a list of RBMs."""

    n_components: int | Sequence[int] = (100, 100)

    _weights_attribute = "layers_"

    def _show_weights(self, fitted: Fitted) -> None:
        self.layers_ = [self._as_rbm(fitted, level) for level in range(len(fitted.network.layers))]

    def _with_present_weights(self, fitted: Fitted) -> Fitted:
        layers = [
            Parameters(x.components_.T, x.intercept_visible_, x.intercept_hidden_)
            for x in self.layers_
        ]
        return replace(fitted, network=self._connect(fitted.network, layers))

    def _connect(self, trained: AnyNetwork, layers: list[Parameters]) -> AnyNetwork:
        return belief_network(trained.units, layers, trained.base, trained.hidden)

    def _as_rbm(self, fitted: Fitted, level: int) -> RBM:
        stack = fitted.network
        network = Network(stack.units, stack.layers, hidden=stack.hidden).pair(level)
        trained_as = fitted.layer_parameters[level] if fitted.layer_parameters else {}
        rbm = RBM(network.hidden_units.n_units, **trained_as)
        if level == 0:
            rbm.visible, rbm.out_of_range = fitted.units.visible, self.out_of_range
            network = replace(network, base=stack.base)
        rbm.fitted_ = Fitted(network, [x for x in fitted.history if x["layer"] == level + 1])
        return rbm


class DBN(Stack):
    """A deep belief network: RBMs trained from the bottom up, each on the output of the last.

    Parameters
    ----------
    n_components : sequence of int, default=(100, 100)
        The hidden units of each layer, from the bottom up.
    learning_rate, ..., init_scale, random_state : as in ``RBM``
        One value, or one for each layer. ``RBM``'s other parameters hold for all layers.

    Attributes
    ----------
    layers_ : list of RBM
        From the bottom up.
    history_, encoder_, n_features_in_
        As in ``RBM``.

    Examples
    --------
    >>> import boltztune as bt
    >>> from sklearn.datasets import load_digits
    >>> X = load_digits().data / 16
    >>> bt.DBN((64, 16), learning_rate=(0.2, 0.1), random_state=0).fit(X).transform(X).shape
    (1797, 16)
    """

    architecture = "dbn"


@dataclass(repr=False, eq=False)
class JointParameters:
    """The parameters of a DBM's joint stage, which its classifier shares."""

    _: KW_ONLY
    n_joint_iter: int = count(0, least=0)
    joint_learning_rate: float = number(0.01)
    joint_gibbs_steps: int = count(2)


@dataclass(repr=False, eq=False)
class DBM(JointParameters, Stack):
    """A deep Boltzmann machine: each middle layer hears from both of its neighbours.

    It is pretrained like a ``DBN``, whose parameters it takes, with the inputs doubled that will
    later come from two sides. Inference is by mean field.

    Parameters
    ----------
    n_joint_iter : int, default=0
        Epochs of training all layers together, in the bottom layer's batches. It improves the
        likelihood, the samples and imputation, but not reconstruction from the top layer, so with
        ``early_stopping`` use ``reconstruct_from="first"``. It is tempered if ``algorithm`` is
        "ptt"; the layers are then pretrained by pcd.
    joint_learning_rate : float, default=0.01
        The joint stage's first rate, which falls linearly.
    joint_gibbs_steps : int, default=2
        Sweeps of the persistent chains per joint step.
    reconstruct_from : {"top", "first"}, default="top"
        The hidden layer that ``reconstruct`` goes down from. Passos and Papa use "first".
    single_layer : {"plain", "doubled"}, default="plain"
        With one hidden layer, a DBM is a plain RBM. Passos and Papa double its upward input in
        training, but not afterwards.

    Attributes
    ----------
    layers_ : list of RBM
        From the bottom up. A shared layer's bias is the same in both RBMs that hold it.
    history_, encoder_, n_features_in_
        As in ``RBM``. The joint stage's epochs have layer 0.

    Examples
    --------
    >>> import boltztune as bt
    >>> from sklearn.datasets import load_digits
    >>> X = load_digits().data > 7
    >>> dbm = bt.DBM((64, 16), n_joint_iter=2, random_state=0).fit(X)
    >>> dbm.history_["layer"].unique().tolist()
    [1, 2, 0]
    """

    _: KW_ONLY
    reconstruct_from: Literal["top", "first"] = option("top", "first")
    single_layer: Literal["plain", "doubled"] = option("plain", "doubled")

    architecture = "dbm"

    def _connect(self, trained: AnyNetwork, layers: list[Parameters]) -> AnyNetwork:
        source = self.reconstruct_from
        return Network(
            trained.units, layers, trained.base, reconstruct_from=source, hidden=trained.hidden
        )
