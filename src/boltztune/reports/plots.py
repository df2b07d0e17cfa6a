"""Small plots, each a picture of its own, so that the page can arrange them for any width.

Titles and legends are left to the page. Scores keep their own sign; ``sign`` is 1 where lower is
better and -1 where higher is.
"""

import base64
import io
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import cycle, product
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator

from boltztune._text import printable
from boltztune.reports.blocks import Key

BLUE, ORANGE, GREY, RED = "#2563a8", "#e07b16", "#77808b", "#c83737"
TEXT = "#4a5460"
_COLOURS = [BLUE, ORANGE, "#2a9461", RED, "#8559b5", "#8a5a44", "#d960ad", "#1aa6b7"]
_SIZES = {"plots": (4.4, 2.6), "small": (2.9, 2.1), "map": (6.4, 5.6)}
_STYLE: Any = {
    "axes.edgecolor": "#b9c0c8",
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "axes.axisbelow": True,
    "axes.labelcolor": TEXT,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 8.5,
    "grid.color": "#eceff2",
    "lines.linewidth": 1.5,
    "svg.fonttype": "none",
    "svg.hashsalt": "boltztune",
    "text.parse_math": False,
    "xtick.color": TEXT,
    "ytick.color": TEXT,
    "ytick.left": False,
}
_MOST_VECTOR_POINTS = 200


@contextmanager
def style() -> Iterator[None]:
    """Draw in our style, whatever the user's is, and leave theirs as it was."""
    with matplotlib.rc_context(), warnings.catch_warnings():
        # The browser draws the text, with its own fonts.
        warnings.filterwarnings("ignore", "(Glyph .* missing|Matplotlib currently does not)")
        matplotlib.rcdefaults()
        matplotlib.rcParams.update(_STYLE)
        yield


def keys_for(labels: Sequence[str]) -> dict[str, Key]:
    looks = cycle(product(("solid", "dashed", "dotted"), _COLOURS))
    return {name: Key(name, c, line) for name, (line, c) in zip(labels, looks, strict=False)}


def lines(curves: Mapping[Key, tuple[Any, Any]], x_label: str, baseline: float = np.nan) -> str:
    """A ``y`` of three rows is a line within its band."""
    axes = new_axes("plots", x_label)
    if x_label == "seconds":
        axes.xaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
    for key, (x, y) in curves.items():
        if np.ndim(y) == 2:
            low, y, high = y
            axes.fill_between(x, low, high, color=key.colour, alpha=0.12, lw=0)
        marker = "o" if len(x) == 1 else ""
        axes.plot(x, y, color=key.colour, linestyle=key.line, marker=marker, markersize=3)
    _mark_baseline(axes, baseline)
    return finish(axes)


def progress(
    scores: np.ndarray, states: np.ndarray, eligible: np.ndarray, baseline: float, sign: int
) -> str:
    """Plot every trial of one search, and the best so far of the scores that could have won."""
    axes = new_axes("plots", "trial")
    numbers = np.arange(1, len(scores) + 1)
    _scatter(axes, numbers, scores, states, sign)
    axes.step(numbers, sign * np.fmin.accumulate(sign * eligible), where="post", color=ORANGE)
    _mark_baseline(axes, baseline)
    return finish(axes)


def effect(
    values: Sequence[Any],
    variable: Mapping[str, Any],
    scores: np.ndarray,
    states: np.ndarray,
    sign: int,
) -> str:
    """Plot the trials' scores against a variable, which is described as in a space file."""
    axes = new_axes("small")
    if "choices" in variable:
        names = list(dict.fromkeys(map(str, [*variable["choices"], *values])))
        jitter = np.random.default_rng(0).uniform(-0.2, 0.2, len(values))
        x = np.array([names.index(str(value)) for value in values]) + jitter
        step = -(-len(names) // 6)
        room = 30 // len(names[::step])
        labels = [shortened(name, room) for name in names[::step]]
        axes.set_xticks(range(0, len(names), step), labels)
        axes.set_xlim(-0.5, len(names) - 0.5)
    else:
        x = np.array(values, float)
        _scale_x(axes, x, variable)
    _scatter(axes, x, scores, states, sign)
    return finish(axes)


def learning_curves(curves: Mapping[Key, Sequence[Any]], sign: int) -> str:
    """Plot each list of (epochs, score) as a line. Outliers are cut off."""
    axes = new_axes("plots", "epoch")
    for key, trials in curves.items():
        if trials:
            # One line with breaks is drawn far faster than many.
            x, y = np.concatenate([[*points, (np.nan, np.nan)] for points in trials]).T
            width, opacity = (1.8, 1) if len(trials) == 1 else (0.8, 0.6)
            axes.plot(x, y, "o-", color=key.colour, lw=width, markersize=2.5, alpha=opacity)
    losses = sign * np.array([y for trials in curves.values() for x in trials for _, y in x])
    best, edge = losses.min(), _edge(losses)
    if edge > best:
        axes.set_ylim(
            *sorted(sign * (x + side * (edge - best) / 20) for x, side in ((best, -1), (edge, 1)))
        )
    return finish(axes)


def dots(places: np.ndarray, colours: Sequence[str]) -> str:
    axes = new_axes("map")
    axes.grid(visible=False)
    axes.xaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    size = np.clip(20_000 / len(places), 7, 25)
    marks = axes.scatter(places[:, 0], places[:, 1], size, colours, alpha=0.75, lw=0)
    marks.set_rasterized(len(places) > _MOST_VECTOR_POINTS)
    return finish(axes)


def _scale_x(axes: Axes, x: np.ndarray, variable: Mapping[str, Any]) -> None:
    axes.update_datalim([(variable["low"], 0), (variable["high"], 0)], updatey=False)
    if variable.get("log") and variable["high"] >= 4 * variable["low"]:
        axes.set_xscale("log")
        steps = (1,) if variable["high"] >= 100 * variable["low"] else (1, 2, 5)
        axes.xaxis.set_major_locator(LogLocator(subs=steps, numticks=6))
        axes.xaxis.set_minor_locator(NullLocator())
    else:
        axes.xaxis.set_major_locator(MaxNLocator(4, integer=bool((x == x.round()).all())))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value)))


def _tick(value: float) -> str:
    """Keep small numbers short, so that their labels do not collide."""
    text = f"{value:g}"
    if 0 < abs(value) < 1e-3:
        text = np.format_float_scientific(value, precision=3, trim="-", exp_digits=1)
    return text


def _scatter(axes: Axes, x: np.ndarray, scores: np.ndarray, states: np.ndarray, sign: int) -> None:
    """Draw trials. Failures and outliers sit at the bad edge, so that the rest stays readable."""
    losses, edge = sign * scores, 0.0
    if np.isfinite(losses).any():
        edge = _edge(losses)
    else:
        axes.set_yticks([])
    beyond, y = losses > edge, sign * np.fmin(losses, edge)
    size = 16 if len(x) <= _MOST_VECTOR_POINTS else 5
    for chosen, colour, marker in (
        (beyond, GREY, "^" if sign > 0 else "v"),
        (states == "failed", RED, "X"),
        ((states == "stopped") & ~beyond, GREY, "o"),
        ((states == "done") & ~beyond, BLUE, "o"),
    ):
        if chosen.any():
            dots = axes.scatter(x[chosen], y[chosen], size, colour, marker=marker, alpha=0.55, lw=0)
            dots.set_rasterized(len(x) > _MOST_VECTOR_POINTS)
    if (won := states == "winner").any():
        axes.scatter(x[won], y[won], 45, ORANGE, marker="D", edgecolors="white", linewidths=0.8)


def _edge(losses: np.ndarray) -> float:
    best, quartile, worst = np.nanquantile(losses, [0, 0.75, 1])
    return min(best + 3 * (quartile - best), worst) if quartile > best else worst


def _mark_baseline(axes: Axes, baseline: float) -> None:
    """Leave out a baseline so far off that it would flatten the rest."""
    low, high = axes.get_ylim()
    if abs(baseline - (low + high) / 2) <= 2 * (high - low):
        axes.axhline(baseline, color=GREY, linestyle="dashed", linewidth=1)
        axes.update_datalim([(0, baseline)], updatex=False)
        axes.autoscale_view()
        place = axes.get_yaxis_transform()
        axes.text(1, baseline, "baseline", transform=place, ha="right", va="bottom", color=GREY)


def shortened(label: str, room: int) -> str:
    return printable(label if len(label) <= room else f"{label[: room - 1]}…")


def new_axes(layout: str, x_label: str = "", left: float = 0.62) -> Axes:
    # Fixed margins: measuring the labels would double the time of a plot.
    width, height = _SIZES[layout]
    left, bottom = left / width, (0.45 if x_label else 0.28) / height
    place = (left, bottom, 1 - left - 0.16 / width, 1 - bottom - 0.16 / height)
    axes = Figure((width, height)).add_axes(place)
    axes.set_xlabel(x_label)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=True, steps=[1, 2, 5, 10], min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(7, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value + 0:.6g}"))
    return axes


def finish(axes: Axes) -> str:
    picture = io.BytesIO()
    figure: Any = axes.figure
    figure.savefig(picture, format="svg", dpi=150, metadata={"Date": None, "Creator": None})
    return data_uri("image/svg+xml", picture.getvalue())


def data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
