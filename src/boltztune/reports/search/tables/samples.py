"""Drawn rows beside real ones: can they be told apart, are they copies, where do they differ?"""

import math
from typing import Any

import numpy as np
import pandas as pd

from boltztune.reports.blocks import Block, Cell, Export, Gallery, Key, Picture, Section, TableBlock
from boltztune.reports.search.tables import plots
from boltztune.reports.search.tables.phrases import CLEAR, about_columns, about_rows, measured
from boltztune.reports.wording import MISSING, formatter, percent

_SOURCES = {"model": "Model", "training": "Real rows", "shuffled": "Shuffled columns"}
_MOST_HISTOGRAMS, _MOST_CORRELATED = 24, 20


def present_samples(content: dict[str, Any], title: str) -> tuple[Section, dict[str, Export]]:
    correlations = {name: np.array(x, float) for name, x in content["correlations"].items()}
    numbers = pd.DataFrame(
        [
            (name, *content["detection"][name], *content["copies"][name], _gap(correlations, name))
            for name in _SOURCES
        ],
        columns=["source", "auc", "auc_error", "copied", "complete_rows", "correlation_error"],
    )
    table = TableBlock(
        "Do they pass for real?",
        ["Measure", *_SOURCES.values()],
        [
            ["Detection AUC", *map(_auc, numbers["auc"], numbers["auc_error"])],
            ["Copies", *map(_copied, numbers["copied"], numbers["complete_rows"])],
            ["Correlation error", *map(formatter([0.1], 3), numbers["correlation_error"])],
        ],
        _note(content),
    )
    blocks: list[Block] = [table, _histograms(content), _correlations(content, correlations)]
    return Section(title, blocks, _verdict(content)), {"samples": Export([table], numbers)}


def _gap(correlations: dict[str, np.ndarray], source: str) -> float:
    """Return the mean absolute difference from the held-out rows' correlations."""
    gaps = np.abs(correlations[source] - correlations["real"])
    return pd.Series(gaps[np.triu_indices(len(gaps), 1)]).mean()


def _auc(value: float, error: float) -> Cell:
    return measured(value, error, "{:.2f}".format)


def _copied(count: int, total: int) -> Cell:
    if not total:
        return Cell(MISSING)
    return Cell(percent(count / total) if count else "0%", (f"{count:,} of {total:,}",))


def _verdict(content: dict[str, Any]) -> str:
    (auc, error), (shuffled, _) = (content["detection"][name] for name in ("model", "shuffled"))
    if auc - 0.5 <= CLEAR * error:
        finding = f"could not tell {content['n_rows']:,} drawn rows from real ones"
    else:
        ease = "only just" if auc < 0.65 else "often" if auc < 0.85 else "easily"
        finding = f"can {ease} tell drawn rows from real ones"
    return (
        f"A detector {finding}: its AUC is {auc:.2f} ± {error:.2f}, where guessing gives 0.5 and "
        f"shuffled columns give {shuffled:.2f}. {_verdict_on_copies(content['copies'])}"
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
        + " A copy is a complete row that equals "
        + (compared if content["n_compared"] < content["n_seen"] else "a training row")
        + f"; the {held_out} show how often that happens anyway. Few copies do not prove privacy. "
        f"The correlation error is the mean distance from the correlations of the {held_out}."
        + about_rows(content)
        + about_columns(len(content["columns"]), content["n_columns"])
    )


def _histograms(content: dict[str, Any]) -> Gallery:
    columns = content["columns"][:_MOST_HISTOGRAMS]
    return Gallery(
        "Each column",
        [Picture(column["name"], plots.histogram(column)) for column in columns],
        "The share of the known cells. The outer bars of a number hold all values beyond them."
        + about_columns(len(columns), content["n_columns"]),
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
