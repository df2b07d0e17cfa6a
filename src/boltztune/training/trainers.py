"""Starting a trainer: a gradient and a solver, or the kernels that stand for both."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from boltztune._seeds import derive_seed
from boltztune.engines.choice import choose_family, open_sampler
from boltztune.engines.direct import FieldStart
from boltztune.engines.gradients.contrastive import Contrastive, MeanField, Sampled
from boltztune.engines.gradients.coupled import Coupled
from boltztune.engines.gradients.pseudo_likelihood import PseudoLikelihood
from boltztune.engines.rule import Rescaled, Trainer, UpdateRule, rescaled
from boltztune.engines.solver import Solver
from boltztune.engines.trainer import PlainTrainer
from boltztune.machine.backends import open_backend
from boltztune.machine.network import Network, Parameters
from boltztune.machine.rows import Rows
from boltztune.training.plans import LayerPlan, StackPlan
from boltztune.training.ptt.gradient import JointlyTempered, Tempered


def start_trainer(
    plan: LayerPlan, rows: Rows, start: Parameters, mean: np.ndarray, seed: int
) -> Trainer:
    """``mean`` is the visible offset for centering."""
    if not plan.rule.alters_hidden:
        return _start_trainer(plan, rows, start, mean, seed)
    start = rescaled(start, 1 / plan.rule.scale)
    return Rescaled(_start_trainer(plan, rows, start, mean, seed), plan.rule.scale)


def _start_trainer(
    plan: LayerPlan, rows: Rows, start: Parameters, mean: np.ndarray, seed: int
) -> Trainer:
    rule, units = plan.rule, rows.units
    family = choose_family(rows, rule, plan.engine, plan.device)
    if family == "bits":
        from boltztune.engines.fused.bits.trainer import BitTrainer

        return BitTrainer(start, mean, rule, seed)
    if rule.algorithm == "pl":
        return start_cell_trainer(plan, rows, start, seed, mean=mean)
    if rule.algorithm == "ptt":
        engine, solver = _chains_of(family)
        return PlainTrainer(Tempered(start, mean, units, rule, seed, engine), solver)
    if family == "chains":
        sampler = open_sampler(rule.rbm(units, start), derive_seed(seed, "chains"), typical=mean)
        return PlainTrainer(Sampled(start, mean, units, rule, sampler), _chains_of(family)[1])
    return PlainTrainer(Contrastive(start, mean, units, rule, open_backend(plan.device, seed)))


def start_cell_trainer(
    plan: LayerPlan,
    rows: Rows,
    start: Parameters,
    seed: int,
    field: FieldStart | None = None,
    mean: np.ndarray | None = None,
) -> Any:
    """Return a trainer for pl. Direct couplings are trained on the CPU."""
    device = plan.device if field is None else "cpu"
    model = start, rows.mean if mean is None else mean, rows.units, plan.rule
    if choose_family(rows, plan.rule, plan.engine, device) == "cells":
        from boltztune.engines.fused.cells.trainer import CellTrainer

        return CellTrainer(*model, seed, field)
    if field is None:
        return PlainTrainer(PseudoLikelihood(*model, open_backend(device, seed)))
    return PlainTrainer(Coupled(*model, open_backend(device, seed), field))


def start_joint_trainer(plan: StackPlan, rows: Rows, start: Network, seed: int) -> PlainTrainer:
    """Its ``train`` takes the learning rate as the decay, of which each layer has its own share."""
    bottom, joint = plan.layers[0], plan.joint
    assert joint is not None
    trainer: PlainTrainer
    if joint.is_tempered:
        rule = replace(bottom.rule, algorithm="ptt", gibbs_steps=joint.gibbs_steps, centering=True)
        rule = replace(rule, up=1, down=1, l2_penalty=0, likelihood_weight=0, min_steps=0)
        engine, solver = _chains_of(choose_family(rows, rule, bottom.engine, "cpu"))
        trainer = PlainTrainer(JointlyTempered(start, rows, rule, seed, engine), solver)
    else:
        rule = UpdateRule("pcd", joint.gibbs_steps, bottom.rule.batch_size)
        trainer = PlainTrainer(MeanField(start, rows.mean, rule, open_backend(bottom.device, seed)))
    # Decay keeps the proportion to the learning rate that it had in the greedy stage.
    decays = [x.weight_decay / (x.rule.learning_rate or math.inf) for x in plan.layers]
    trainer.gradient.variables.decay_factors = decays[:1] if joint.is_tempered else decays
    return trainer


def _chains_of(family: str | None) -> tuple[str, type[Solver]]:
    """Return the samplers' engine, and the solver."""
    if family is None:
        return "dense", Solver
    from boltztune.engines.fused.chains.learning import FusedSolver

    return "auto", FusedSolver
