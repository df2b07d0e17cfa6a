"""Tables whose rows are aligned sequences."""

import math
import re
import warnings
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import coo_array, csgraph

from boltztune._errors import BoltztuneWarning

GAP = "-"
SAME_FROM = 0.8
_LARGEST_CLUSTER, _FEWEST_CLUSTERS = 0.6, 3  # that leave rows for validation and for testing
_COMPARED = 2**18  # pairs of rows at a time, which stay in the processor's cache
_UPPER_CASE = np.frombuffer(bytes(range(256)).upper(), np.uint8)


class Alphabet(NamedTuple):
    """``unknown`` stands for any residue. Other letters are ambiguous or rare ones."""

    name: str
    residues: str
    unknown: str

    def read(self, written: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return residues and gaps, and where the gaps stand for unknown or for other letters."""
        codes = _UPPER_CASE[written]
        if self is not PROTEIN:
            codes[_are_among(codes, "TU")] = ord(self.residues[-1])
        are_residues, are_unknown = (_are_among(codes, x) for x in (self.residues, self.unknown))
        are_other = ~(are_residues | are_unknown | _are_among(codes, "-.~"))
        return np.where(are_residues, codes, np.uint8(ord(GAP))), are_unknown, are_other


PROTEIN = Alphabet("protein", "ACDEFGHIKLMNPQRSTVWY", "X?")
DNA, RNA = Alphabet("DNA", "ACGT", "NX?"), Alphabet("RNA", "ACGU", "NX?")


def alphabet_of(written: np.ndarray) -> Alphabet:
    """Nucleotides have none of the letters that only proteins have, and few ambiguous ones."""
    counts = np.bincount(_UPPER_CASE[written].ravel(), minlength=256)

    def count(letters: str) -> int:
        return int(counts[list(letters.encode())].sum())

    if count("EFIJLOPQZ") > 0.001 * count("ACGTU") or count("BDHKMRSVWY") > 0.1 * count("ACGTU"):
        return PROTEIN
    return RNA if count("U") > count("T") else DNA


def _are_among(codes: np.ndarray, letters: str) -> np.ndarray:
    return np.isin(codes, list(letters.encode()))


def identity_weights(codes: np.ndarray) -> np.ndarray:
    """Return 1 over the number of rows that share at least 80% of each row's sites."""
    (n_rows, n_sites), sites = codes.shape, np.ascontiguousarray(codes.T)
    needed, step = math.ceil(round(SAME_FROM * n_sites, 6)), max(1, _COMPARED // n_rows)
    neighbours = np.zeros(n_rows)
    for first in range(0, n_rows, step):
        last = min(first + step, n_rows)
        shared = np.zeros((last - first, n_rows - first), np.min_scalar_type(n_sites))
        for site in sites:
            shared += (site[first:last, None] == site[first:]).view(np.uint8)
        alike = shared >= needed
        neighbours[first:last] += alike.sum(1)
        neighbours[last:] += alike[:, last - first :].sum(0)
    return 1 / neighbours


def clusters_of(values: Any) -> np.ndarray | None:
    """Number each sequence's cluster of relatives. Return None for any table but an alignment.

    Relatives share 80% of their sites, or differ half as much as two sequences usually do.
    """
    if not isinstance(values, pd.DataFrame) or not values.size:
        return None
    if not all(re.fullmatch(r"site_\d+", str(name)) for name in values):
        return None
    codes, letters = pd.factorize(values.to_numpy(object).T.ravel())
    if not all(re.fullmatch("[A-Z-]", str(letter)) for letter in letters):
        return None
    sites = (codes + 1).astype(np.uint8).reshape(values.shape[::-1])
    n_sites, n_rows = sites.shape
    usual = np.mean([np.square(np.bincount(site) / n_rows).sum() for site in sites])
    least, same = (math.ceil(round(x * n_sites, 6)) for x in ((1 + usual) / 2, SAME_FROM))
    links = _closest_links(sites)
    # Relatives of relatives can join a whole family. It is then cut at its weakest links.
    for needed in range(min(least, same), n_sites + 1):
        ends = links[:2, links[2] >= needed]
        graph = coo_array((np.ones(ends.shape[1]), tuple(ends)), (n_rows, n_rows))
        count, clusters = csgraph.connected_components(graph, directed=False)
        sizes = np.bincount(clusters[links[0, links[2] < n_sites]])  # copies count once
        if count >= _FEWEST_CLUSTERS and sizes.max() <= _LARGEST_CLUSTER * sizes.sum():
            break
    if needed > same:
        message = (
            "Most of these sequences are one cluster of relatives, so rows that are held out share "
            f"up to {(needed - 1) / n_sites:.0%} of their sites with training rows. Their scores "
            "do not hold for more distant sequences. To score those, give them as test rows."
        )
        warnings.warn(message, BoltztuneWarning, stacklevel=2)
    return clusters


def _closest_links(sites: np.ndarray) -> np.ndarray:
    """Return the two ends and the shared sites of each link in Prim's maximum spanning tree.

    It has the same clusters as all pairs have, at any threshold, in linear memory.
    """
    sites, n_rows = sites.copy(), sites.shape[1]
    links, count = np.zeros((3, n_rows), np.int32), np.min_scalar_type(len(sites))
    links[0] = np.arange(n_rows)
    for last in range(n_rows - 1, 0, -1):  # the rows from here on are in the tree
        shared = (sites[:, :last] == sites[:, last, None]).view(np.uint8).sum(0, dtype=count)
        closer = np.flatnonzero(shared > links[2, :last])
        links[1, closer], links[2, closer] = links[0, last], shared[closer]
        swapped = np.array([last - 1, links[2, :last].argmax()])
        for array in (sites, links):
            array[:, swapped] = array[:, swapped[::-1]]
    return links


def whole_clusters(
    clusters: np.ndarray, count: int, rng: np.random.Generator, labels: np.ndarray | None = None
) -> np.ndarray:
    """Mark about ``count`` rows to hold out, so that no cluster is cut.

    The largest cluster stays, and one of each class. Only if that leaves none are clusters cut.
    """
    sizes = np.bincount(clusters)
    is_free = (sizes > 0) & (np.arange(len(sizes)) != sizes.argmax())
    if labels is not None and labels.ndim == 1:
        is_free[clusters[~pd.Series(labels).duplicated().to_numpy()]] = False
    free, held, missing = rng.permutation(np.flatnonzero(is_free)), [], count
    if not (count and len(free)):
        return rng.permutation(len(clusters)) < count
    for cluster in free:
        if sizes[cluster] < 2 * missing:  # it brings the count nearer
            held.append(cluster)
            missing -= int(sizes[cluster])
    return np.isin(clusters, held or min(free, key=sizes.__getitem__))
