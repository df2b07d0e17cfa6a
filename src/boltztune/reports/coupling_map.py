"""The picture of an RBM's couplings. For a protein family, it is a contact map."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from boltztune._files import StrPath
from boltztune._outputs import replacing
from boltztune._text import printable

_MOST_TICKS, _LONGEST_NAME = 30, 24


def write_coupling_map(couplings: pd.DataFrame, separation: int, path: StrPath) -> None:
    """Pairs nearer than ``separation`` stay blank, so that they do not set the scale."""
    places = np.arange(len(couplings))
    shown = couplings.mask(abs(places[:, None] - places) < separation).clip(lower=0)
    figure = Figure(figsize=(7.5, 6.5), layout="constrained")
    axes = figure.subplots()
    figure.colorbar(axes.imshow(shown, cmap="Blues", interpolation="nearest"), label="Coupling")
    ticks = places[:: -(-len(places) // _MOST_TICKS)]
    names = [printable(str(name))[:_LONGEST_NAME] for name in couplings.index[ticks]]
    axes.set_xticks(ticks, names, rotation=90, fontsize=8, parse_math=False)
    axes.set_yticks(ticks, names, fontsize=8, parse_math=False)
    with replacing(path) as scratch:
        figure.savefig(scratch, format="png", dpi=130)
