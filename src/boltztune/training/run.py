"""The one epoch loop. A run is a row of stages, and can pause after any epoch."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from boltztune._errors import InputError
from boltztune.inference.equilibrium import TemperedState
from boltztune.machine.belief import AnyNetwork
from boltztune.machine.direct import CellModel
from boltztune.machine.feedforward import FeedForward
from boltztune.training.plans import Epoch

Record = dict[str, Any]  # one row of history_
State = TypeVar("State")
Model = TypeVar("Model")

# Called with the layer, the epoch, and a function that returns the model as trained so far.
OnEpoch = Callable[[int, int, Callable[[], Any]], None]


class Learnt(NamedTuple):
    """A generative network, and the feed-forward one that was fine-tuned from it."""

    network: AnyNetwork
    fine_tuned: FeedForward | None = None
    equilibrium: TemperedState | None = None
    direct: Sequence[CellModel] = ()
    couplings: np.ndarray | None = None


class Stage(ABC, Generic[State]):
    """Some epochs of one kind of training, with their history and their early stopping."""

    layer: int  # its number in the history
    name: str  # for messages, as is the next
    cure_for_divergence: str

    def __init__(self, epochs: Sequence[Epoch], patience: int | None, n_before: int = 0) -> None:
        self.history: list[Record] = []
        self._epochs, self._patience, self._n_before = epochs, patience, n_before
        self._kept: State | None = None
        self._best_loss, self._waited, self._is_finished = math.inf, 0, False

    @property
    def is_over(self) -> bool:
        return len(self.history) == len(self._epochs) or self._waited == self._patience

    def cut_short(self) -> None:
        self._epochs = self._epochs[: len(self.history)]

    def run_epoch(self) -> Record:
        epoch, number = self._epochs[len(self.history)], self._n_before + len(self.history) + 1
        self._train(epoch)
        if self._has_diverged():
            raise InputError(
                f"Training diverged in epoch {number} of {self.name}, at a learning rate of "
                f"{epoch.learning_rate:g}. Lower {self.cure_for_divergence}."
            )
        record = {"layer": self.layer, "epoch": number, "learning_rate": epoch.learning_rate}
        loss = self._measure(record)
        self.history.append(record)
        if self._patience is not None and loss is not None:
            self._waited += 1
            if loss < self._best_loss:
                self._kept, self._best_loss, self._waited = self._copy_state(), loss, 0
        return record

    def finish(self) -> None:
        """Settle on the best epoch, or without early stopping on the last."""
        if self._kept is None:
            self._kept = self._copy_state()
        self._is_finished = True

    def state(self) -> State:
        """Return the result, or before ``finish`` a copy of the present parameters."""
        if self._is_finished and self._kept is not None:
            return self._kept
        return self._copy_state()

    @abstractmethod
    def learnt(self) -> Learnt:
        """Return ``state`` together with what the earlier stages made."""

    @abstractmethod
    def _train(self, epoch: Epoch) -> None: ...

    @abstractmethod
    def _has_diverged(self) -> bool: ...

    @abstractmethod
    def _measure(self, record: Record) -> float | None:
        """Add the epoch's measures to ``record``, and return the validation loss if there is one.

        Measuring must draw no random numbers of the training's.
        """

    @abstractmethod
    def _copy_state(self) -> State: ...


class Run(Generic[Model]):
    """A training under way. Advancing it in pieces gives the same bits as in one go.

    ``stages`` is asked for a stage only when the one before is finished. ``present`` makes what
    ``snapshot`` returns, and ``on_record`` hears of each epoch. ``n_epochs`` is the planned
    length, which early stopping may cut short.
    """

    def __init__(
        self,
        stages: Iterator[Stage],
        n_epochs: int,
        present: Callable[[Learnt, list[Record]], Model],
        on_record: Callable[[Record], None] | None = None,
    ) -> None:
        self.n_epochs, self.is_over = n_epochs, False
        self._stages, self._present, self._on_record = stages, present, on_record
        self._stage = next(stages)
        self._earlier_history: list[Record] = []
        self._leave_stages_that_are_over()

    def advance(
        self,
        epochs: float = math.inf,
        on_epoch: OnEpoch | None = None,
        is_late: Callable[[], bool] = lambda: False,
    ) -> None:
        """Train for this many more epochs, or to the end. Once it ``is_late``, each stage ends."""
        while epochs > 0 and not self.is_over:
            record = self._stage.run_epoch()
            epochs -= 1
            if self._on_record is not None:
                self._on_record(record)
            if on_epoch is not None:
                on_epoch(record["layer"], record["epoch"], self.snapshot)
            if is_late():
                self._stage.cut_short()
            self._leave_stages_that_are_over()

    def snapshot(self) -> Model:
        """Return the model as trained so far. Further training leaves it as it is."""
        return self._present(self._stage.learnt(), self._earlier_history + self._stage.history)

    def presented(self, wrap: Callable[[Model], Any]) -> "Run[Any]":
        """Have ``snapshot`` pass its model through ``wrap``."""
        present = self._present
        self._present = lambda *state: wrap(present(*state))
        return self

    def _leave_stages_that_are_over(self) -> None:
        while self._stage.is_over and not self.is_over:
            self._stage.finish()
            following = next(self._stages, None)
            if following is None:
                self.is_over = True
            else:
                self._earlier_history += self._stage.history
                self._stage = following
