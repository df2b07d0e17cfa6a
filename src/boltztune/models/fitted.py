"""All that a model has learnt, as one record. An estimator is its parameters and this."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from boltztune.inference.copula import Copula
from boltztune.inference.equilibrium import TemperedState, undirected_part
from boltztune.inference.sampling import Starts
from boltztune.inference.summary import Summary
from boltztune.machine.autoencoder import Autoencoder
from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.direct import CellModel
from boltztune.machine.feedforward import FeedForward
from boltztune.machine.network import Network, Parameters
from boltztune.machine.pairwise import Pairwise
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units
from boltztune.models.parameters.planning import parameters_of
from boltztune.tables import TableEncoder
from boltztune.training.plans import StackPlan
from boltztune.training.run import Learnt, Record


@dataclass(frozen=True, eq=False)
class Fitted:
    network: AnyNetwork
    history: Sequence[Record] = ()
    feature_names: np.ndarray | None = None  # of the network's own columns
    encoder: TableEncoder | None = None  # between a raw table and those columns
    layer_parameters: Sequence[Mapping[str, Any]] = ()  # how each RBM of a stack was trained
    fine_tuned: FeedForward | None = None
    classes: np.ndarray | None = None
    equilibrium: TemperedState | None = None  # from ptt; ignored once the weights have changed
    summary: Summary | None = None  # of the training rows, likewise
    members: Sequence[Parameters] = ()  # the other RBMs of an ensemble
    direct: Sequence[CellModel] = ()  # those with direct couplings, which take their place
    couplings: np.ndarray | None = None  # between the network's own bits and categories
    n_known: np.ndarray | None = None  # of each variable in training, if it was by cells
    by_cells: bool = False  # whether it was trained cell by cell, and so fills gaps that way
    label: "Fitted | None" = None  # as in ``label_model``

    @classmethod
    def of(
        cls,
        learnt: Learnt,
        history: Sequence[Record],
        plan: StackPlan,
        rows: Rows,
        encoder: TableEncoder | None,
    ) -> Self:
        """Record the outcome of a run."""
        by_cells = plan.layers[0].rule.algorithm == "pl"
        numbers = rows.state_numbers if by_cells else None
        is_rbm = isinstance(learnt.network, Network) and len(plan.layers) == 1
        fillers = learnt.direct or [CellModel(learnt.network)] * (by_cells and is_rbm)  # type: ignore[arg-type]
        if isinstance(learnt.network, Network) and learnt.couplings is not None:
            summary = Summary.of_visible(Pairwise(learnt.network, learnt.couplings), rows)
        else:
            summary = Summary.of(learnt.network, rows, fillers)
        return cls(
            summary=summary,
            n_known=None if numbers is None else (numbers >= 0).sum(0, dtype=float),
            history=history,
            feature_names=rows.feature_names,
            encoder=encoder,
            layer_parameters=list(map(parameters_of, plan.layers)),
            by_cells=by_cells,
            **learnt._asdict(),
        )

    @property
    def units(self) -> Units:
        return self.network.units

    @cached_property
    def usual_values(self) -> np.ndarray:
        """Each column's mean in training."""
        bottom = self.network.rbms[0] if isinstance(self.network, BeliefNetwork) else self.network
        return self.units.expected_values(self.units.mean(bottom.base[None]))[0]

    def chain_starts(self, burn_in: int | None) -> Starts:
        """With a ``burn_in`` the model's own equilibrium is wanted."""
        return (self.equilibrium or self.summary) if burn_in else (self.summary or self.equilibrium)

    @property
    def copula(self) -> Copula | None:
        is_valid = self.summary and self.summary.holds_for(undirected_part(self.network))
        return self.summary.parts.copula if self.summary and is_valid else None

    @property
    def ensemble(self) -> list[Any]:
        """The networks whose mixture fills gaps."""
        first = self.coder
        if not self._is_as_trained:
            return [first]
        assert isinstance(first, Network)
        return [first, *(replace(first, layers=[layer]) for layer in self.members)]

    @property
    def cell_models(self) -> Sequence[CellModel]:
        """The same, for a model that ``fills_by_cells``."""
        return self._direct or list(map(CellModel, self.ensemble))

    def scorer(self, rows: Rows) -> AnyNetwork | CellModel:
        """Return what finds outliers. Direct couplings take no chances in place of bits."""
        return self._direct[0] if self._direct and rows.state_numbers is not None else self.network

    @property
    def _direct(self) -> Sequence[CellModel]:
        if self.pairwise is not None:
            return [self.pairwise.as_field]
        return self.direct if self.direct and self._is_as_trained else ()

    @cached_property
    def pairwise(self) -> Pairwise | None:
        if self.couplings is None or not isinstance(self.network, Network):
            return None
        return Pairwise(self.network, self.couplings)

    @property
    def _is_as_trained(self) -> bool:
        """False for a stack, and if the user has changed the weights."""
        first = self.coder
        return isinstance(first, Network) and (
            not self.summary or self.summary.holds_for(undirected_part(first))
        )

    @property
    def fills_by_cells(self) -> bool:
        is_rbm = isinstance(self.coder, Network) and len(self.network.layers) == 1
        return is_rbm and (self.by_cells or self.units.has_ties)

    @property
    def coder(self) -> AnyNetwork | Autoencoder:
        """What turns rows into features and back."""
        if self.fine_tuned is None or self.classes is not None:
            return self.network
        return Autoencoder(self.network, self.fine_tuned)

    @property
    def graded_columns(self) -> np.ndarray | None:
        """The columns that hold levels between 0 and 1, such as grey, and no chances of a bit."""
        return None if self.encoder is None else self.encoder.graded_units

    def as_table(self, values: np.ndarray) -> np.ndarray | pd.DataFrame:
        """Return new rows in the terms of the training table."""
        return values if self.encoder is None else self.encoder.inverse_transform(values, tidy=True)
