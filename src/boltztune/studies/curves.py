"""The best score so far, against evaluations or time, for optimizers that share a model."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

Name = TypeVar("Name")
_MOST_STEPS = 500


class Trace(NamedTuple):
    """One search: each trial's loss, NaN if it has none, and the second at which it ended."""

    losses: np.ndarray
    ends: np.ndarray

    def places(self, axis: str) -> np.ndarray:
        return self.ends if axis == "seconds" else np.arange(1.0, len(self.losses) + 1)

    def best_at(self, axis: str, places: np.ndarray) -> np.ndarray:
        """It is infinite before the first score, and stays at its last value after the end."""
        best = np.minimum.accumulate(np.append(np.inf, np.nan_to_num(self.losses, nan=np.inf)))
        return best[np.searchsorted(self.places(axis), places, "right")]

    def mean_best(self, axis: str, start: float, end: float) -> float:
        """Return the area under the steps from ``start`` to ``end``, over that width."""
        own = self.places(axis)
        edges = np.concatenate([[start], own[(own > start) & (own < end)], [end]])
        heights = self.best_at(axis, edges[:-1])
        return float(heights @ np.diff(edges) / (end - start) if end > start else heights[0])


def quartiles(traces: Sequence[Trace], axis: str) -> tuple[np.ndarray, np.ndarray]:
    """Return places, and the three quartiles of the runs there; NaN where one has no score yet."""
    longest = max((trace.places(axis) for trace in traces), key=lambda places: places[-1])
    # The first few evaluations would flatten the rest.
    steps = np.linspace(min(len(longest) // 10, 4), len(longest) - 1, _MOST_STEPS)
    places = longest[np.unique(steps.round().astype(int))]
    bests = np.array([trace.best_at(axis, places) for trace in traces])
    with np.errstate(invalid="ignore"):
        found = np.quantile(bests, [0.25, 0.5, 0.75], axis=0)
    return places, np.where(np.isfinite(found), found, np.nan)


def areas(traces: Mapping[Name, Sequence[Trace]], axis: str) -> dict[Name, list[float]]:
    """Average each run's curve over one span: from when all have a score, to the latest end."""
    every = [trace for own in traces.values() for trace in own]
    start = max(trace.places(axis)[np.isfinite(trace.losses).argmax()] for trace in every)
    end = max(trace.places(axis)[-1] for trace in every) + (axis != "seconds")
    return {name: [x.mean_best(axis, start, end) for x in own] for name, own in traces.items()}
