"""Summaries that rest on several rows each, so that what is stored or drawn is no one's value."""

import math

import numpy as np

MIN_COUNT = 5
QUOTING = " The values: "  # in a note, what follows this is shown to the user, but never stored

_MOST_DECIMALS, _FLOAT32_ERROR = 6, 2.0**-23
_MOST_VOIDS = 8
_STEEPEST = 3  # a group reaches at most so many times as far to one side as to the other
_TOWARDS_SHARED = 0.85  # of the way to a shared value, which does not spread to meet it
_LLOYD_STEPS = 4


def smoothed(values: np.ndarray, repeats: int = 1) -> np.ndarray:
    """Return stand-ins for the known values, in ascending order, ``repeats`` for each.

    A value that ``MIN_COUNT`` rows share stays. The others are averaged in groups of at least that
    many (microaggregation), and read off the line through those means, on the values' own grid.
    """
    ordered = np.sort(values[~np.isnan(values)]).astype(np.float64)
    if not len(ordered) or ordered[0] == ordered[-1]:
        return ordered.repeat(repeats)
    starts, is_shared = _groups(ordered)
    sizes = np.diff(starts, append=len(ordered))
    means = np.where(is_shared, ordered[starts], np.add.reduceat(ordered, starts) / sizes)
    if len(starts) == 1:
        below = above = math.sqrt(3) * ordered.std(keepdims=True)
    else:
        # Too few to be averaged lie midway between their shared neighbours, or else on the one.
        beside = np.pad(means, 1, "reflect")
        means = np.where(sizes < MIN_COUNT, (beside[:-2] + beside[2:]) / 2, means)
        below, above = _reaches(means, is_shared)
    lows, highs = means - below, means + above
    if ordered[0] >= 0 and means[0]:  # a column keeps its sign
        lows[0] = means[0] ** 2 / (means[0] + below[0])
    if ordered[-1] <= 0 and means[-1]:
        highs[-1] = means[-1] ** 2 / (means[-1] - above[-1])
    ranks = (starts[:, None] + sizes[:, None] * [0, 0.5, 1]).ravel()
    places = (np.arange(len(ordered) * repeats) + 0.5) / repeats
    line = np.interp(places, ranks, np.column_stack([lows, means, highs]).ravel())
    return _on_grid_of(ordered, line, means[is_shared])


def _groups(ordered: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each group starts, and whether it is one shared value."""
    if len(ordered) < 2 * MIN_COUNT:
        return np.zeros(1, np.intp), np.zeros(1, bool)
    _, firsts, counts = np.unique(ordered, return_index=True, return_counts=True)
    is_shared = counts >= MIN_COUNT
    cuts = np.append(firsts[is_shared | np.append(True, is_shared[:-1])], len(ordered))
    voids = np.diff(ordered)[MIN_COUNT - 1 : 1 - MIN_COUNT]  # no group should straddle a wide one
    for place in np.argsort(-voids)[:_MOST_VOIDS] + MIN_COUNT:
        if voids[place - MIN_COUNT] and abs(cuts - place).min() >= MIN_COUNT:
            cuts = np.insert(cuts, cuts.searchsorted(place), place)
    lengths, are_shared = np.diff(cuts), np.isin(cuts[:-1], firsts[is_shared])
    n_groups = np.where(are_shared, 1, np.maximum(lengths // MIN_COUNT, 1))
    run = np.arange(len(lengths)).repeat(n_groups)
    within = np.arange(len(run)) - (n_groups.cumsum() - n_groups)[run]
    return cuts[run] + within * lengths[run] // n_groups[run], are_shared[run]


def _reaches(means: np.ndarray, is_shared: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return how far each group spreads down and up: towards the next, but into no void."""
    gaps = np.diff(means) * np.where(is_shared[1:] | is_shared[:-1], _TOWARDS_SHARED, 0.5)
    gaps = np.pad(gaps, 1, "edge")
    below, above = gaps[:-1] * ~is_shared, gaps[1:] * ~is_shared
    return np.minimum(below, _STEEPEST * above), np.minimum(above, _STEEPEST * below)


def _on_grid_of(ordered: np.ndarray, line: np.ndarray, shared: np.ndarray) -> np.ndarray:
    if not (step := grid_step(np.append(np.unique(ordered), 0))):
        return line
    counts = (line / step).round()
    counts = counts.clip(1 if ordered[0] > 0 else -np.inf, -1 if ordered[-1] < 0 else np.inf)
    line = (counts * step).round(_MOST_DECIMALS) + 0.0
    if len(shared):  # with the very bits that it had
        nearest = shared[(shared / step).round().searchsorted(counts).clip(max=len(shared) - 1)]
        line = np.where((nearest / step).round() == counts, nearest, line)
    return line


def grid_step(values: np.ndarray) -> float:
    """Return the spacing of the grid that distinct values lie on, such as 0.005; 0 without one."""
    for scale in 10.0 ** np.arange(_MOST_DECIMALS + 1):
        scaled = values * scale
        whole = scaled.round()
        # The values may have passed through float32, whose error must stay well below a step.
        slack = np.minimum(_FLOAT32_ERROR * np.abs(whole), 0.1)
        if np.abs(whole).max() < 2**53 and (np.abs(scaled - whole) <= slack).all():
            return float(np.gcd.reduce(np.diff(whole).astype(np.int64)) / scale)
    return 0.0


def usual_range(values: np.ndarray) -> tuple[float, float]:
    """Return the means of the ``MIN_COUNT`` lowest and highest values, or a shared one of them."""
    if len(values) < 2 * MIN_COUNT:
        low, *_, high = smoothed(values, 2).tolist()
        return low, high
    ordered = np.sort(values).astype(np.float64)
    low, high = (
        x[MIN_COUNT - 1] if np.sum(x == x[MIN_COUNT - 1]) >= MIN_COUNT else x[:MIN_COUNT].mean()
        for x in (ordered[: 2 * MIN_COUNT], ordered[::-1][: 2 * MIN_COUNT])
    )
    return float(low), float(high)


def clustered(points: np.ndarray, usual_size: int) -> np.ndarray:
    """Return each point's cluster by k-means. Each has ``MIN_COUNT`` points, or there is one."""
    rng = np.random.default_rng(0)
    centres = rng.permutation(points)[: max(len(points) // usual_size, 1)]
    for _ in range(_LLOYD_STEPS):
        distances = np.square(centres).sum(1) - 2 * points @ centres.T
        clusters = distances.argmin(1)
        sizes = np.bincount(clusters, minlength=len(centres))
        for small in np.argsort(sizes)[:-1]:  # it is dissolved, unless it has grown by then
            if (is_member := clusters == small).sum() < MIN_COUNT:
                distances[:, small] = np.inf
                clusters[is_member] = distances[is_member].argmin(1)
        clusters = np.unique(clusters, return_inverse=True)[1]
        centres = cluster_means(points, clusters)
    return clusters


def cluster_means(points: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    members = (clusters == np.arange(clusters.max() + 1)[:, None]).astype(points.dtype)
    return members @ points / members.sum(1, keepdims=True)


def roundest(low: float, high: float) -> float:
    """Return the number with the fewest digits from ``low`` to ``high``, as a person would pick."""
    if low <= 0 <= high:
        return 0.0
    middle = float(low + high) / 2
    first = -math.floor(math.log10(max(abs(low), abs(high))))
    # Of two numbers with as many digits, the one that ends in 5.
    shortened = (round(middle * x, at) / x for at in range(first - 1, first + 16) for x in (1, 2))
    return next((number for number in shortened if low <= number <= high), middle)
