"""The families of kernels: what each supports, and whether they can be loaded at all.

A family is imported only once it is chosen, since using a saved model should not wait for Numba.
"""

import threading
import warnings
from collections.abc import Callable, Set
from dataclasses import fields
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from boltztune._errors import BoltztuneWarning
from boltztune.machine.units import Units, UnitType
from boltztune.machine.units.bernoulli import Bernoulli
from boltztune.machine.units.gaussian import Gaussian

_LOADING = threading.Lock()


class Family(NamedTuple):
    """It follows the ``options`` that it lists, and declines a plan that sets any other."""

    name: str
    algorithms: Set[str]
    options: Set[str]
    takes: Callable[[Units], bool] = lambda units: True
    takes_gaps: bool = True
    only_with: Set[str] = frozenset()  # one of these options
    hidden: Set[str] = frozenset({"bernoulli"})

    def supports(self, algorithm: str, plan: Any, units: Units, has_gaps: bool) -> bool:
        """``plan`` is a dataclass, in which a field that is not at its default is set."""
        chosen = {x.name for x in fields(plan) if getattr(plan, x.name) != x.default}
        return (
            algorithm in self.algorithms
            and chosen - {"hidden"} <= self.options
            and getattr(plan, "hidden", "bernoulli") in self.hidden
            and (not self.only_with or not chosen.isdisjoint(self.only_with))
            and (self.takes_gaps or not has_gaps)
            and self.takes(units)
        )


def suits_chains(units: Units) -> bool:
    kinds = [block.type for block in units.blocks]
    return all(type(kind) in (Bernoulli, Gaussian) or _is_one_hot(kind) for kind in kinds)


_BASIC = {"algorithm", "gibbs_steps", "batch_size", "momentum", "centering", "learning_rate"}
_DOUBLING, _OF_CHAINS = {"up", "down"}, {"n_chains", "solver", "l1_penalty"}
_OF_PL = {"l2_penalty", "likelihood_weight", "label_weight", "min_steps"}
_OF_FINE_TUNING = {"epochs", "batch_size", "engine", "patience", "seed"}
_REGULARISERS = {"dropout", "weight_decay", "input_noise", "adversarial_noise"}

# The first that supports a training runs it. If none does, the plain engine runs.
FAMILIES = (
    Family(
        "bits",
        {"cd", "pcd", "fpcd"},
        _BASIC | _DOUBLING | {"dropout", "temperature"},
        lambda x: x.all_bernoulli,
        takes_gaps=False,
        hidden={"bernoulli", "gaussian", "relu"},
    ),
    Family("cells", {"pl"}, _BASIC | _OF_PL | {"n_chains"}),
    Family("chains", {"ptt"}, _BASIC | _OF_CHAINS, suits_chains),
    Family(
        "chains", {"cd", "pcd"}, _BASIC | _DOUBLING | _OF_CHAINS, suits_chains, only_with=_OF_CHAINS
    ),
    Family("backprop", {"fine-tuning"}, _OF_FINE_TUNING | _REGULARISERS),
)


def family_for(algorithm: str, plan: Any, units: Units, has_gaps: bool = False) -> str | None:
    return next((x.name for x in FAMILIES if x.supports(algorithm, plan, units, has_gaps)), None)


def may_use_kernels(engine: str = "auto") -> bool:
    """Tell whether the user allows them and they load. If they do not, warn the first time."""
    if engine == "dense":
        return False
    with _LOADING:
        return _kernels_load()


@cache
def _kernels_load() -> bool:
    try:
        from boltztune.engines.fused import self_test

        self_test.run()
    except Exception as error:  # a changed Numba can raise anything
        cause = f"{type(error).__name__}: {error}".splitlines()[0]
        warnings.warn(
            f"The compiled kernels cannot be loaded ({cause}). Everything runs on the plain "
            "engine, which is as accurate but much slower. Run pip install --upgrade boltztune "
            "numba, or go back to a version of Numba that worked.",
            BoltztuneWarning,
            stacklevel=3,
        )
        return False
    return True


def _is_one_hot(kind: UnitType) -> bool:
    states = kind.support
    if states is None or not np.array_equal(states, np.eye(kind.width)):
        return False
    return not kind.log_measure(states).any()
