"""What the report says of a code: how it compares with PCA, and the map of the rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex

from boltztune.reports import plots, wording
from boltztune.reports.blocks import Exhibit, Gallery, Key, Picture, Section

_NO_LABEL = "#c9ced4"


class Pca(NamedTuple):
    """PCA of the winner's width, with its errors on the validation and any test rows."""

    width: int
    n_columns: int
    errors: Mapping[str, float]
    ruling_share: float = 0.0  # of the variance, if one column has most of it
    standardised: Sequence[float] = ()  # then the model's and PCA's errors, free of units

    def cautions(self) -> Iterator[str]:
        if self.standardised:
            ours, theirs = map(wording.formatter(self.standardised, 3), self.standardised)
            yield (
                "Errors are in the columns' own units, and one column has "
                f"{wording.percent(self.ruling_share)} of the variance. With numbers standardised, "
                f"the model's error is {ours} and PCA's {theirs}. To search by that measure, "
                "standardise them first."
            )

    @property
    def note(self) -> str:
        return (
            f"PCA has {wording.plural(min(self.width, self.n_columns), 'component')}, and learns "
            "from the same rows. Columns within 0 to 1 are clipped to that, and others are "
            "standardised."
        )

    def verdict(self, score: float, rows: str, kind: str) -> str:
        """Return the sentences that follow the report's first."""
        error, units = self.errors[rows], wording.plural(self.width, "unit")
        if self.width >= self.n_columns:
            return (
                f"With {units} for {wording.plural(self.n_columns, 'column')} it compresses "
                "nothing, and PCA of that width is exact. For a short code, use --kind autoencoder "
                "--code N, or DBNAutoencoder in Python."
            )
        shown = wording.formatter([score, error])(error)
        if score < error:
            return f"That is {wording.percent(1 - score / error)} below PCA's {shown} at {units}."
        advice = (
            "More trials or more epochs (n_finetune_iter) may close the gap, unless the columns "
            "are linearly related."
            if kind == "autoencoder"
            else f"A fine-tuned autoencoder often beats PCA: use --kind autoencoder --code "
            f"{self.width}, or DBNAutoencoder in Python."
        )
        return f"PCA of the same width, {units}, is ahead with {shown}. {advice}"


def present_map(content: Mapping[str, Any]) -> Exhibit:
    places, groups, names = np.array(content["places"]), content["groups"], content["names"]
    colours = colormaps["tab10"](range(len(names)))
    if content["is_ordered"]:
        colours = colormaps["viridis"](np.linspace(0, 0.9, len(names)))
    keys = [Key(name, to_hex(colour)) for name, colour in zip(names, colours, strict=True)]
    if names and -1 in groups:
        keys.append(Key("other or no label", _NO_LABEL))  # last, where −1 finds it
    uri = plots.dots(places, [keys[group].colour if keys else plots.BLUE for group in groups])
    shown = "All" if len(places) == content["n_rows"] else f"{len(places):,} of the"
    note = f"{shown} {content['n_rows']:,} rows, each placed by its two code units. "
    if content.get("is_scattered"):
        note += "The dots are drawn anew around small clusters, so that no row has its own. "
    if names:
        note += "Colours show the label, which the model never saw."
    else:
        note += "Name a column with --label to colour them by it."
    picture = Picture("The second unit against the first", uri)
    gallery = Gallery("Map of the rows", [picture], note, keys, "map")
    return Exhibit([Section("The code", [gallery])], {})
