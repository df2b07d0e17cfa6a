"""The Python side of the chains. Shapes are checked here, since the kernels check nothing."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np

from boltztune._host import kernel_threads
from boltztune.engines.fused.chains import layout
from boltztune.engines.fused.chains.layout import padded
from boltztune.engines.fused.chains.learning import add_two_outer_products, copy_transposed
from boltztune.engines.fused.chains.sweeps import ANNEAL, GATHER, MEASURE, SWEEP, Path, run_chains
from boltztune.engines.fused.memory import ALWAYS_OFF, aligned_zeros, pad
from boltztune.engines.gibbs import Bases, Sampler
from boltztune.engines.solver import follow
from boltztune.machine.network import Parameters
from boltztune.machine.units import Units

WORK_PER_CALL = 2**32  # chains × sweeps × weights: about a tenth of a second, so that Ctrl-C acts
WORK_PER_THREAD = 2**25  # less is not worth waking a thread for
_LEAST_WORK = 2**13  # a sweep of a tiny machine costs as much as this many weights

_NO_PATH = Path(
    aligned_zeros(0, 0), aligned_zeros(0, 0), np.zeros(0, np.int64), np.zeros(0, np.float32)
)


class FusedSampler(Sampler):
    """Long jobs use threads, and their results do not depend on that."""

    def __init__(self, units: Units, n_hidden: int, typical: np.ndarray, seed: int) -> None:
        self._shape = n_visible, _ = units.n_units, n_hidden
        self._rng, self._typical = np.random.default_rng(seed), typical.astype(np.float32)
        self._visible = layout.empty_side(n_visible, n_hidden)
        self._hidden = layout.empty_side(n_hidden, n_visible)
        self._visible_bias, self._kinds = aligned_zeros(padded(n_visible)), layout.kinds_of(units)
        self._visible.reference[:n_visible] = typical > 0.5
        sides = tuple(self._visible), tuple(self._hidden)
        self._machine = *sides, self._visible_bias, tuple(self._kinds)
        self._blocks: list[tuple[np.ndarray, ...]] = []
        self._gradient, widths = aligned_zeros(*self._shape), (padded(n_visible), padded(n_hidden))
        self._sums = aligned_zeros(*widths), aligned_zeros(widths[0]), aligned_zeros(widths[1])

    def load(self, parameters: Parameters, up: float = 1, down: float = 1) -> None:
        (n_visible, n_hidden), visible, hidden = self._shape, self._visible, self._hidden
        upward = hidden.weights[:n_visible, :n_hidden]
        upward[:] = parameters.weights
        copy_transposed(hidden.weights, visible.weights)
        for side, factor in ((hidden, up), (visible, down)):
            if factor != 1:
                side.weights[:] *= factor
        hidden.reference[:n_hidden] = self._typical @ upward + parameters.hidden_bias > 0
        from_below = visible.reference @ hidden.weights
        from_above = hidden.reference @ visible.weights
        hidden.resting_input[:n_hidden] = parameters.hidden_bias + from_below[:n_hidden]
        visible.resting_input[:n_visible] = parameters.visible_bias + from_above[:n_visible]
        self._visible_bias[:n_visible] = parameters.visible_bias

    def log_weights(self, states: np.ndarray) -> np.ndarray:
        return self._run(MEASURE, states, 1)

    def sweep(self, states: np.ndarray, n_sweeps: int) -> None:
        self._run(SWEEP, states, n_sweeps)

    def anneal(
        self, states: np.ndarray, bases: Bases, origins: np.ndarray, betas: np.ndarray
    ) -> np.ndarray:
        if len(origins) != len(states) or origins.max() >= len(bases.visible):
            raise ValueError("The origins do not fit the chains and the bases.")
        path = Path(
            pad(bases.visible, padded(self._shape[0])),
            pad(bases.hidden, padded(self._shape[1]), ALWAYS_OFF),
            origins.astype(np.int64),
            betas.astype(np.float32),
        )
        return self._run(ANNEAL, states, len(betas) - 1, path)

    def gradient(
        self, data: np.ndarray, chains: np.ndarray, offsets: list[np.ndarray]
    ) -> list[np.ndarray]:
        (n_visible, n_hidden), (products, visible, hidden) = self._shape, self._sums
        for sums in self._sums:
            sums.fill(0)
        self._run(GATHER, data, 1, share=1 / len(data))
        if offsets:
            follow(offsets[1], hidden[:n_hidden])
        self._run(GATHER, chains, 1, share=-1 / len(chains))
        visible, hidden = visible[:n_visible], hidden[:n_hidden]
        below, above = offsets or (0, np.zeros_like(hidden))
        shift = self._visible.reference[:n_visible] - below
        add_two_outer_products(self._gradient, products, shift, hidden, visible, -above)
        return [self._gradient, visible, hidden]

    def _run(
        self, job: int, states: np.ndarray, n_sweeps: int, path: Path = _NO_PATH, share: float = 0.0
    ) -> np.ndarray:
        fits = states.dtype == np.float32 and states.flags.c_contiguous and states.flags.writeable
        if not fits or states.shape[1] != self._shape[0]:
            raise ValueError(f"States of shape {states.shape} do not fit this machine.")
        work = len(states) * max(self._hidden.weights.size, _LEAST_WORK)
        useful = min(work * n_sweeps // WORK_PER_THREAD, len(states) // 8)
        n_threads = 1 if job == GATHER or useful < 2 else min(useful, kernel_threads())
        while len(self._blocks) < n_threads:
            self._blocks.append(tuple(layout.empty_block(*self._shape, self._kinds)))
        log_weights, seed = np.zeros(len(states)), int(self._rng.integers(2**63))
        step = max(1, WORK_PER_CALL * n_threads // max(work, 1))

        def run(thread: int, first_sweep: int) -> None:
            first, last = (len(states) * end // n_threads for end in (thread, thread + 1))
            parts = self._machine, self._blocks[thread], tuple(path), self._sums
            own = states[first:last], log_weights[first:last], first
            run_chains(
                job, *parts, *own, first_sweep, min(first_sweep + step, n_sweeps), seed, share
            )

        if n_threads == 1:
            for first_sweep in range(0, n_sweeps, step):
                run(0, first_sweep)
            return log_weights
        with ThreadPoolExecutor(n_threads, "boltztune-chains") as pool:
            for first_sweep in range(0, n_sweeps, step):
                list(pool.map(run, range(n_threads), [first_sweep] * n_threads))
        return log_weights
