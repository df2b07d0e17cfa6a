"""The stages of a generative model, in their order."""

from collections.abc import Generator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from boltztune.machine.belief import AnyNetwork
from boltztune.machine.network import Network, Parameters
from boltztune.training.cache import LayerCache
from boltztune.training.direct.pairwise import PairwiseStage
from boltztune.training.direct.stage import DirectStage
from boltztune.training.greedy import Data, LayerStage, start_layer
from boltztune.training.joint import JointStage
from boltztune.training.plans import StackPlan
from boltztune.training.run import Learnt, Stage


class _TrainedLayer(NamedTuple):
    stage: LayerStage
    output: Data


def pretraining_stages(
    plan: StackPlan,
    data: Data,
    base: np.ndarray,
    *,
    cache: LayerCache | None = None,
    records_error: bool = True,
    cells_only: bool = False,
) -> Generator[Stage, None, Learnt]:
    """Yield each layer's stage, then a DBM's joint stage. Return what the last has learnt."""

    def connect(below: tuple[Parameters, ...], layer: Parameters) -> AnyNetwork:
        return plan.connect(data.train.units, [*below, layer], base)

    below: tuple[Parameters, ...] = ()
    layer_input = data
    for depth, layer in enumerate(plan.layers, 1):
        climbs = depth == len(plan.layers) and (depth == 1 or not plan.is_dbm)
        leaves_samples = climbs and layer.rule.algorithm == "ptt"
        key = data, plan.layers[:depth], records_error, leaves_samples
        trained = None if cache is None else cache.get(key)
        if trained is not None:
            stage = trained.stage
        else:
            on_top, options = (
                partial(connect, below),
                {"records_error": records_error, "climbs": climbs},
            )
            if plan.is_direct:
                own: Any = {"cells_only": cells_only, "least_penalty": plan.least_penalty}
                stage = DirectStage(layer, data, on_top, **own, **options)
            elif plan.is_pairwise:
                stage = PairwiseStage(layer, data, on_top, **options)
            else:
                carried = start_layer(layer, layer_input.train)
                stage = LayerStage(layer, layer_input, carried, on_top, **options)
        yield stage
        below = (*below, stage.state())
        if depth == len(plan.layers):
            break
        trained = trained or _TrainedLayer(stage, stage.output())
        layer_input = trained.output
        if cache is not None:  # an engine holds about three matrices like the weights
            cache.put(key, trained, layer_input.train.values.nbytes + 4 * below[-1].weights.nbytes)
    network = plan.connect(data.train.units, below, base)
    if plan.joint is None:
        return stage.learnt()._replace(network=network)
    assert isinstance(network, Network)
    yield (joint := JointStage(plan, network, data))
    return joint.learnt()
