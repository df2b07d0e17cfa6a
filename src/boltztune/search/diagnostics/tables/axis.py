"""One column's real and drawn cells, summarised for a picture."""

from typing import Any

import numpy as np

from boltztune._masking import smoothed
from boltztune.tables.parsing.calendars import STEPS, Calendar, recounted

_N_BINS, _MOST_BARS, _MOST_TICKS = 20, 12, 3


class Axis:
    """How one column is plotted and correlated, as its training cells suggest."""

    def __init__(self, cells: np.ndarray, labels: list[str], calendar: Calendar | None) -> None:
        self._labels = labels
        self._known = self._shown(cells)
        self._calendar, self._mark, self.correlated = calendar, None, None
        if labels:  # they have no order, so that one has to stand for the column
            self._counts = np.bincount(self._known.astype(int), minlength=len(labels))
            self._mark = 1 if len(labels) == 2 else int(self._counts.argmax())
            self.correlated = labels[self._mark]

    def _shown(self, cells: np.ndarray) -> np.ndarray:
        """Return the known cells. No edge and no bar may give a single row's number away."""
        return cells[~np.isnan(cells)] if self._labels else smoothed(cells)

    def as_number(self, cells: np.ndarray) -> np.ndarray:
        if self._mark is None:
            return cells
        return np.where(np.isnan(cells), np.nan, cells == self._mark)

    def histogram(self, real: np.ndarray, drawn: np.ndarray) -> dict[str, Any]:
        """Return both shares of each bar, and the bars' ``labels`` or ``edges``.

        The edges of dates come with ``ticks``, each a place and its text.
        """
        real, drawn = self._shown(real), self._shown(drawn)
        values = np.unique(np.concatenate([real, drawn]))
        if self._labels:
            labels, places = self._category_bars()
            bars: dict[str, Any] = {"labels": labels}
            found = [places[cells.astype(int)] for cells in (real, drawn)]
        elif len(values) <= _MOST_BARS:
            dates = self._calendar and self._calendar.brief(values, self._calendar.step)
            bars = {"labels": dates or [f"{value:.7g}" for value in values]}
            found = [np.searchsorted(values, cells) for cells in (real, drawn)]
        else:
            bars = {"edges": self._edges(values)}
            if self._calendar:
                bars["ticks"] = _date_ticks(self._calendar, bars["edges"][[0, -1]])
            found = [np.searchsorted(bars["edges"][1:-1], x, "right") for x in (real, drawn)]
        n_bars = len(bars["labels"]) if "labels" in bars else len(bars["edges"]) - 1
        shares = [np.bincount(x, minlength=n_bars) / max(len(x), 1) for x in found]
        return bars | {"real": shares[0], "drawn": shares[1]}

    def _category_bars(self) -> tuple[list[str], np.ndarray]:
        """Return the bars' labels, and each category's bar. Rare categories share the last."""
        if len(self._labels) <= _MOST_BARS:
            return self._labels, np.arange(len(self._labels))
        common = np.argsort(-self._counts, kind="stable")[: _MOST_BARS - 1]
        places = np.full(len(self._labels), len(common))
        places[common] = np.arange(len(common))
        return [*(self._labels[at] for at in common), f"{len(places) - len(common)} others"], places

    def _edges(self, values: np.ndarray) -> np.ndarray:
        """Span all but the outer hundredths. A bar holds a fixed count of whole numbers."""
        low, high = np.quantile(self._known if len(self._known) else values, [0.01, 0.99])
        if low == high:
            low, high = values[[0, -1]]
        if (values % 1).any():
            return np.linspace(low, high, _N_BINS + 1)
        low, count = np.floor(low), np.ceil(high) - np.floor(low) + 1
        width = np.ceil(count / _N_BINS)
        return low - 0.5 + width * np.arange(np.ceil(count / width) + 1)


def _date_ticks(calendar: Calendar, ends: np.ndarray) -> list[tuple[float, str]]:
    """Mark the beginnings of years, or of the longest step that begins twice between the ends."""
    for step in STEPS:
        low, high = recounted(ends, calendar.step, step)
        starts = np.arange(np.ceil(low), np.floor(high) + 1)
        if len(starts) > 1 or step == calendar.step:
            break
    most = _MOST_TICKS - (step not in ("Y", "M"))  # whole dates are wide
    starts = starts[:: max(-(-len(starts) // most), 1)]
    places = recounted(starts, step, calendar.step).tolist()
    return list(zip(places, calendar.brief(starts, step), strict=True))
