"""The strongest hidden units, in words."""

import math
from typing import Any

import pandas as pd

from boltztune.reports.blocks import Cell, Export, Section, TableBlock
from boltztune.reports.wording import MISSING, plural


def present_hidden_units(content: dict[str, Any], title: str) -> tuple[Section, dict[str, Export]]:
    units, prefix = content["units"], content["prefix"]
    table = TableBlock(
        "What the strongest stand for",
        ["Unit", "Where", "There", "Elsewhere"],
        [
            [
                Cell(
                    f"{prefix or ''}{unit['unit']} is {unit['state']}",
                    (f"{unit['bits']:.2f} bits",),
                ),
                "; ".join(unit["conditions"]),
                _share(unit["meeting"]),
                _share(unit["others"]),
            ]
            for unit in units
        ],
        _note(content),
        n_labels=2,
    )
    numbers = pd.DataFrame(
        [
            {name: unit[name] for name in ("unit", "bits", "state")}
            | {"conditions": "; ".join(unit["conditions"]), "rows": unit["meeting"]["n_rows"]}
            | {"there": unit["meeting"]["value"], "elsewhere": unit["others"]["value"]}
            for unit in units
        ]
    )
    return Section(title, [table]), {"hidden-units": Export([table], numbers)}


def _note(content: dict[str, Any]) -> str:
    is_top = content["prefix"] is not None
    return (
        f"Of {plural(content['n_units'], 'unit')}{' in the first layer' * (not is_top)}, those "
        "that tell the most about a row, in bits out of 1, less near copies. "
        + ("They are named as by transform. " if is_top else "They are counted from 0. ")
        + "The conditions come from the columns that weigh most on a unit's rarer state. Beside "
        f"them is that state's probability in the {content['rows']} rows that meet them all, and "
        "in the others, ± one standard error. They sum a unit up, and name no causes."
    )


def _share(figure: dict[str, Any]) -> Cell:
    rows = (plural(figure["n_rows"], "row"),)
    if figure["value"] is None:
        return Cell(MISSING, rows)
    return Cell(f"{figure['value']:.0%}", (f"± {math.ceil(100 * figure['error'])}%", *rows))
