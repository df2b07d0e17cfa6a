"""The critical-difference diagram (Demšar, 2006)."""

from collections.abc import Sequence

from boltztune.reports import plots
from boltztune.reports.blocks import Gallery, Picture
from boltztune.studies.statistics import LEVEL, Friedman


def critical_differences(tests: Sequence[tuple[str, Friedman]]) -> Gallery:
    note = (
        "Each dot is a mean rank. A bar joins optimizers that Nemenyi's test cannot tell apart at "
        f"the {LEVEL} level, as their ranks differ by less than the critical difference, CD. The "
        "blocks are runs, so this speaks of these problems and not of others."
    )
    pictures = [Picture(name, _diagram(test)) for name, test in tests if test.n_blocks > 1]
    return Gallery("Critical differences", pictures, note)


def alike(ranks: Sequence[float], difference: float) -> list[tuple[int, int]]:
    """Return the first and last of each longest run of ascending ranks within the difference."""
    groups: list[tuple[int, int]] = []
    for first, rank in enumerate(ranks):
        last = sum(other - rank <= difference for other in ranks) - 1
        if last > max(first, groups[-1][1] if groups else 0):
            groups.append((first, last))
    return groups


def _diagram(test: Friedman) -> str:
    ranks, difference = test.mean_ranks.tolist(), test.critical_difference
    axes = plots.new_axes("plots", f"mean rank (CD = {difference:.2f})", left=1.5)
    axes.plot(ranks, range(len(ranks)), "o", color=plots.BLUE, markersize=4)
    groups = alike(ranks, difference)
    for at, ends in enumerate(groups, 1):
        place = len(ranks) * (1 + 0.03 * at)
        axes.plot([place] * 2, ends, color=plots.ORANGE, lw=3, solid_capstyle="round")
    labels = [plots.shortened(name, 22) for name in test.mean_ranks.index]
    axes.set_yticks(range(len(ranks)), labels, fontsize=min(8.5, 125 / len(ranks)))
    axes.set_xticks(range(1, len(ranks) + 1, len(ranks) // 10 + 1))
    axes.set(xlim=(0.8, len(ranks) * (1.03 + 0.03 * len(groups))), ylim=(len(ranks) - 0.5, -0.5))
    return plots.finish(axes)
