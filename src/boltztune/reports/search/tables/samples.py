"""Drawn rows beside real ones: can they be told apart, are they copies, where do they differ?"""

import math
from typing import Any

import numpy as np
import pandas as pd

from boltztune.reports.blocks import Block, Cell, Export, Gallery, Key, Picture, Section, TableBlock
from boltztune.reports.search.tables import plots
from boltztune.reports.search.tables.phrases import (
    CLEAR,
    about_columns,
    about_rows,
    measured,
    share,
)
from boltztune.reports.wording import MISSING, formatter, percent

_SOURCES = {"model": "Model", "training": "Real rows", "shuffled": "Shuffled columns"}
_MOST_HISTOGRAMS, _MOST_CORRELATED = 24, 20
_OFTEN_DETECTED, _TOO_NEAR = 0.65, 0.6  # an interval that reaches from 0.5 to these says nothing
# By the stored figure: its column in the exported table, its title, and how it is shown.
_MEASURES = {
    "detection": ("auc", "Detection AUC", "{:.2f}".format),
    "prediction": ("prediction", "Error in predicting real rows", "{:.2f}".format),
    "rules": ("broken", "Rows that break a rule", share),
    "nearness": ("nearness", "Nearer to a training row", share),
    "repeats": ("repeated", "Rare values repeated", share),
}


def present_samples(content: dict[str, Any], title: str) -> tuple[Section, dict[str, Export]]:
    correlations = {name: np.array(x, float) for name, x in content["correlations"].items()}
    numbers, rows = pd.DataFrame({"source": list(_SOURCES)}), list[Any]()
    for key, (column, heading, show) in _MEASURES.items():
        if key in content:  # a folder of format 2 has only the first
            figures = np.array([content[key][name] for name in _SOURCES], float)
            numbers[[column, f"{column}_error"]] = figures
            if np.isfinite(figures).any():
                rows.append([heading, *(measured(value, error, show) for value, error in figures)])
    numbers[["copied", "complete_rows"]] = [content["copies"][name] for name in _SOURCES]
    numbers["correlation_error"] = [_gap(correlations, name) for name in _SOURCES]
    rows += [
        ["Copies", *map(_copied, numbers["copied"], numbers["complete_rows"])],
        ["Correlation error", *map(formatter([0.1], 3), numbers["correlation_error"])],
    ]
    header = ["Measure", *_SOURCES.values()]
    table = TableBlock("Quality and disclosure", header, rows, _note(content))
    blocks: list[Block] = [table, _histograms(content), _correlations(content, correlations)]
    verdicts = (_on_detection(content), _on_nearness(content), _on_repeats(content))
    lead = " ".join([*filter(None, verdicts), _verdict_on_copies(content["copies"])])
    return Section(title, blocks, lead), {"samples": Export([table], numbers)}


def _gap(correlations: dict[str, np.ndarray], source: str) -> float:
    """Return the mean absolute difference from the held-out rows' correlations."""
    gaps = np.abs(correlations[source] - correlations["real"])
    return pd.Series(gaps[np.triu_indices(len(gaps), 1)]).mean()


def _copied(count: int, total: int) -> Cell:
    if not total:
        return Cell(MISSING)
    return Cell(percent(count / total) if count else "0%", (f"{count:,} of {total:,}",))


def _interval(value: float, error: float) -> tuple[float, float]:
    return max(value - CLEAR * error, 0), min(value + CLEAR * error, 1)


def _on_detection(content: dict[str, Any]) -> str:
    own, shuffled = (content["detection"][name] for name in ("model", "shuffled"))
    (low, high), count = _interval(*own), f"{content['n_rows']:,}"
    if low > 0.5:
        ease = "only just" if own[0] < _OFTEN_DETECTED else "often" if own[0] < 0.85 else "easily"
        finding = f"A detector can {ease} tell drawn rows from real ones"
    elif high > _OFTEN_DETECTED or _interval(*shuffled)[0] <= 0.5:
        finding = f"With {count} rows, the test of whether drawn rows pass for real is inconclusive"
    else:
        finding = f"A detector could not tell {count} drawn rows from real ones"
    return (
        f"{finding}: its AUC is {own[0]:.2f} (95% interval {low:.2f} to {high:.2f}), where "
        f"guessing gives 0.5 and shuffled columns give {shuffled[0]:.2f}."
    )


def _on_nearness(content: dict[str, Any]) -> str:
    if "nearness" not in content:
        return ""
    low, high = _interval(*content["nearness"]["model"])
    if low > 0.5:
        degree = "a little" if content["nearness"]["model"][0] <= _TOO_NEAR else "clearly"
        finding = f"Drawn rows lie {degree} nearer to the training rows than to others"
    elif high > _TOO_NEAR:
        finding = "The test of whether they lie nearer to the training rows is inconclusive"
    else:
        finding = "They lie no nearer to the training rows than to others"
    return f"{finding} ({low:.0%} to {high:.0%}, where 50% is no nearer)."


def _on_repeats(content: dict[str, Any]) -> str:
    own, real = (content.get("repeats", {}).get(x, [None]) for x in ("model", "training"))
    if own[0] is None or real[0] is None:
        return ""
    is_more = own[0] - real[0] > CLEAR * math.hypot(own[1], real[1])
    return (
        f"{share(own[0])} of the drawn numbers equal a rare training value, "
        f"{'but only' if is_more else 'and by chance so do'} {share(real[0])} of the real ones."
    )


def _verdict_on_copies(copies: dict[str, list[int]]) -> str:
    (count, total), (real_count, real_total) = copies["model"], copies["training"]
    if not count:
        return "No drawn row equals a training row."
    found = f"{percent(count / total)} of the drawn rows equal a training row"
    if not real_total:
        return f"{found}."
    pooled = (count + real_count) / (total + real_total)
    error = math.sqrt(pooled * (1 - pooled) * (1 / total + 1 / real_total))
    real = percent(real_count / real_total) if real_count else "0%"
    if count / total - real_count / real_total > CLEAR * error:
        return f"{found}, but only {real} of the real ones: the model repeats its training rows."
    return f"{found}, and {real} of the real ones."


def _note(content: dict[str, Any]) -> str:
    held_out = f"{content['rows']} rows"
    compared = f"one of the first {content['n_compared']:,} training rows"
    return (
        "A good model comes close to real rows. Shuffled columns each have the right values, and "
        f"no dependence. Boosted trees tell {content['n_rows']:,} {held_out} from as many drawn, "
        "training or shuffled rows, in three folds; ± is one standard error. With more rows they "
        "would find more."
        + f" Drawn rows are given the gaps of the {held_out} for that." * content["has_gaps"]
        + _note_on_disclosure(content, held_out)
        + " A copy is a complete row that equals "
        + (compared if content["n_compared"] < content["n_seen"] else "a training row")
        + f"; the {held_out} show how often that happens anyway. Few copies do not prove privacy. "
        f"The correlation error is the mean distance from the correlations of the {held_out}."
        + about_rows(content)
        + about_columns(len(content["columns"]), content["n_columns"])
    )


def _note_on_disclosure(content: dict[str, Any], held_out: str) -> str:
    if "nearness" not in content:
        return ""
    return (
        f" The error in predicting is that of nearest neighbours among each kind of rows, on cells "
        f"of the {held_out}; a column's mean or mode has 1. In the lines below it, the real rows "
        f"are the {held_out}. Nearness is the share of rows whose nearest real row is one of "
        f"{content['n_near']:,} training rows, scaled as if there were as many {held_out}. A value "
        "is rare if under five of those training rows have it."
    )


def _histograms(content: dict[str, Any]) -> Gallery:
    columns = content["columns"][:_MOST_HISTOGRAMS]
    return Gallery(
        "Each column",
        [Picture(column["name"], plots.histogram(column)) for column in columns],
        "The share of the known cells. Numbers are smoothed, and their outer bars hold all values "
        "beyond them." + about_columns(len(columns), content["n_columns"]),
        [
            Key(f"{content['n_rows']:,} {content['rows']} rows", plots.REAL),
            Key(f"{content['n_drawn']:,} drawn rows", plots.DRAWN),
        ],
        "small",
    )


def _correlations(content: dict[str, Any], correlations: dict[str, np.ndarray]) -> Gallery:
    real, drawn = correlations["real"], correlations["model"]
    strength = np.nan_to_num(real**2).sum(1)
    shown = np.sort(np.argsort(-strength, kind="stable")[:_MOST_CORRELATED])
    names = [
        (column["name"], column["correlated"])
        for column in map(content["columns"].__getitem__, shown)
    ]
    pictures = [
        Picture(title, plots.correlations(matrix[np.ix_(shown, shown)], names))
        for title, matrix in (
            (f"In the {content['rows']} rows", real),
            ("In the drawn rows", drawn),
        )
    ]
    note = (
        "Rank correlations, from −1 (blue) to 1 (red); grey where a column does not vary. "
        "A column of categories is represented by the one that is named."
        + f" These are the {len(shown)} most correlated columns."
        * (len(shown) < len(real))
    )
    return Gallery("Correlations", pictures if len(real) > 1 else [], note)
