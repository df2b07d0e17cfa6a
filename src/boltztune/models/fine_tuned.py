"""What classifiers and the autoencoder share: a pretrained stack, and a network made from it."""

from collections.abc import Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Any

import numpy as np

from boltztune.machine.belief import AnyNetwork
from boltztune.machine.feedforward import FeedForward
from boltztune.machine.rows import Rows
from boltztune.models.estimator import Estimator
from boltztune.models.fitted import Fitted
from boltztune.models.parameters.planning import (
    hold_out,
    plan_fine_tuning,
    plan_stack,
    without_empty_layers,
)
from boltztune.models.parameters.settings import count, number
from boltztune.models.stacks import DBM, DBN
from boltztune.tables import TableEncoder
from boltztune.training.cache import LayerCache
from boltztune.training.fine_tuning import FINE_TUNING, Examples, FineTuningStage
from boltztune.training.greedy import Data, base_bias
from boltztune.training.pretraining import pretraining_stages
from boltztune.training.run import Learnt, Record, Run, Stage

MIN_ROWS_TO_HOLD_OUT = 200  # below this, the few held-out rows would stop training by chance


@dataclass(repr=False, eq=False)
class FineTuned(Estimator):
    """The parameters are described in ``DBNClassifier``."""

    n_components: int | Sequence[int] = (100, 100)
    _: KW_ONLY
    n_finetune_iter: int = count(50)
    finetune_learning_rate: float = number(0.01)
    finetune_batch_size: int = count(64)
    finetune_weight_decay: float = number(0.0)
    dropout: float = number(0.1, below=1)
    input_noise: float = number(0.0, below=1)
    early_stopping: bool = True
    n_iter_no_change: int = 15

    _weights_attribute = "coefs_"

    def _run(
        self,
        rows: Rows,
        encoder: TableEncoder | None,
        train: Examples,
        valid: Examples | None,
        classes: np.ndarray | None,
        cache: LayerCache | None,
        records_error: bool,
    ) -> Run[Any]:
        """Pretrain on ``rows``, and fine-tune on ``train``."""
        plan, tuning = plan_stack(self._unfitted_stack(), rows), plan_fine_tuning(self)
        if valid is None and self.early_stopping and len(train.rows) >= MIN_ROWS_TO_HOLD_OUT:
            parts = hold_out(train.rows, self.validation_fraction, tuning.seed, train.classes)
            train, valid = map(train.take, parts)

        def stages() -> Iterator[Stage]:
            base = base_bias(rows.units, rows.mean, rows.epoch_length)
            pretrained = yield from pretraining_stages(
                plan, Data(rows), base, cache=cache, records_error=records_error
            )
            n_classes = None if classes is None else len(classes)
            yield FineTuningStage(tuning, pretrained, train, valid, n_classes, records_error)

        def present(learnt: Learnt, history: list[Record]) -> Estimator:
            fitted = Fitted.of(learnt, history, plan, rows, encoder)
            if learnt.fine_tuned is None:
                return self._stack_of(fitted)
            return self._copy_with(replace(fitted, classes=classes))

        return Run(stages(), plan.n_epochs + len(tuning.epochs), present, self._print_if_verbose)

    def _unfitted_stack(self) -> DBN | DBM:
        kind, own = DBM if self.architecture == "dbm" else DBN, vars(without_empty_layers(self))
        stack = kind(**{field.name: own[field.name] for field in fields(kind) if field.name in own})
        stack.early_stopping, stack.dropout = False, 0.0  # these two are fine-tuning's
        return stack

    def _stack_of(self, fitted: Fitted) -> DBN | DBM:
        history = [record for record in fitted.history if record["layer"] != FINE_TUNING]
        stack = self._unfitted_stack()
        stack.fitted_ = replace(fitted, history=history, fine_tuned=None, classes=None)
        return stack

    def _show_weights(self, fitted: Fitted) -> None:
        if fitted.fine_tuned is None:
            raise ValueError("it has no fine-tuned weights")
        self.stack_ = self._stack_of(fitted)
        self.coefs_, self.intercepts_ = fitted.fine_tuned.weights, fitted.fine_tuned.biases

    def _with_present_weights(self, fitted: Fitted) -> Fitted:
        stack = self.stack_.fitted_.network
        return replace(fitted, network=stack, fine_tuned=self._wired(stack))

    def _wired(self, stack: AnyNetwork) -> FeedForward:
        """Return the network of ``coefs_`` and ``intercepts_``."""
        raise NotImplementedError
