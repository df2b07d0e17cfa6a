"""The named data sets: where they come from, where they are cached, and how they are laid out."""

import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import sklearn

from boltztune._errors import BoltztuneError, InputError
from boltztune._files import StrPath
from boltztune.files.options import ReadOptions
from boltztune.files.reading import finished, read_table, resolved
from boltztune.files.sampling import read_sample
from boltztune.tables.table import Dataset, Table

_TIMEOUT_SECONDS, _RETRIES = 30, 2


@dataclass(frozen=True)
class Publisher:
    """A publisher's files with their SHA-256 sums, and the addresses to try in order."""

    mirrors: tuple[str, ...]
    files: dict[str, str]


PUBLISHERS = {
    "semeion": Publisher(
        ("https://archive.ics.uci.edu/ml/machine-learning-databases/semeion/",),
        {"semeion.data": "f43228ae3da5ea6a3c95069d53450b86166770e3b719dcc333182128fe08d4b1"},
    ),
    "caltech101-silhouettes": Publisher(
        ("https://people.cs.umass.edu/~marlin/data/",),
        {
            "caltech101_silhouettes_28_split1.mat": (
                "eb6735e8d84b1850fabc5590124aab1755e90c9fd28123585324398405e1e42a"
            )
        },
    ),
    "mnist": Publisher(
        (
            "https://ossci-datasets.s3.amazonaws.com/mnist/",
            "https://storage.googleapis.com/cvdf-datasets/mnist/",
        ),
        {
            "train-images-idx3-ubyte.gz": (
                "440fcabf73cc546fa21475e81ea370265605f56be210a4024d2ca8f203523609"
            ),
            "train-labels-idx1-ubyte.gz": (
                "3552534a0a558bbed6aed32b30c495cca23d567ec52cac8be1a0730e8010255c"
            ),
            "t10k-images-idx3-ubyte.gz": (
                "8d422c7b0a1c1c79245a5bcf07fe86e33eeafee792b84584aec276f5a2dbc4e6"
            ),
            "t10k-labels-idx1-ubyte.gz": (
                "f7ae60f92e00ec6debd23a6088c31dbd2371eca3ffa0defaefb259924204aec6"
            ),
        },
    ),
}


def load_dataset(name: str) -> Dataset:
    """Return a named data set with its raw values, downloading it on first use.

    Files are kept in the folder ``BOLTZTUNE_DATA``, or else in the user's cache folder.

    Parameters
    ----------
    name : {"digits", "semeion", "caltech101-silhouettes", "mnist"}
        The data set. Only ``digits`` needs no download.

    Returns
    -------
    Dataset
        Its training rows, with validation and test rows where the publisher sets them apart.

    Examples
    --------
    >>> import boltztune as bt
    >>> digits = bt.load_dataset("digits").train
    >>> digits.values.shape, digits.image_shape
    ((1797, 64), (8, 8))
    """
    if name not in _LOADERS:
        raise InputError(f"No data set is named {name!r}. Choose from {', '.join(_LOADERS)}.")
    return _LOADERS[name](name)


def load_data(
    data: StrPath, *, valid: StrPath | None = None, test: StrPath | None = None, **options: Any
) -> Dataset:
    """Return a named data set or a file's rows, as the command line reads DATA.

    ``valid`` and ``test`` take the place of a named set's own rows; a name gives that set's rows
    of the same kind. ``options`` are those of ``read_sample``.
    """
    return with_parts(_load(data, options), valid=valid, test=test, **options)


def with_parts(
    own: Dataset, *, valid: StrPath | None = None, test: StrPath | None = None, **options: Any
) -> Dataset:
    """Add validation and test rows, read as the training rows were."""
    if valid is None and test is None:
        return own
    later = {**options, "like": own.train.file_conventions()}
    parts = {}
    for part, source in (("valid", valid), ("test", test)):
        if source is not None:
            other = _load(source, later)
            parts[part] = getattr(other, part) or other.train
    return replace(own, **parts)


def is_named(data: str) -> bool:
    """A file of the same name wins, but not a folder: the cache has folders of these names."""
    return data.lower() in _LOADERS and not Path(data).is_file()


def _load(data: StrPath, options: dict[str, Any]) -> Dataset:
    if not isinstance(data, str):
        return Dataset(read_sample(Path(data), **options))
    if is_named(data):
        named = load_dataset(data.lower())
        settings = resolved(ReadOptions(**{x: y for x, y in options.items() if x != "most_rows"}))
        parts = {
            part: finished(table, settings, data)
            for part, table in vars(named).items()
            if table is not None
        }
        return Dataset(**parts)
    if data.replace("-", "").isalnum() and not Path(data).exists():
        raise InputError(
            f"{data}: no such file, folder or data set. Check the path, or choose from "
            f"{', '.join(_LOADERS)}."
        )
    return Dataset(read_sample(Path(data), **options))


def fetch(name: str, filename: str) -> Path:
    """Return the path of a file whose checksum is right. A cached file needs no write access."""
    source = PUBLISHERS[name]
    checksum = source.files[filename]
    import pooch  # slow to import

    cache = os.environ.get("BOLTZTUNE_DATA") or pooch.os_cache("boltztune")
    path = Path(cache).expanduser() / name / filename
    if path.is_file() and pooch.file_hash(str(path)) == checksum:
        return path

    for mirror in source.mirrors:
        try:
            # Pooch downloads to a scratch file, and moves it into place only if the sum matches.
            registry = {filename: f"sha256:{checksum}"}
            pooch.create(path.parent, mirror, registry=registry, retry_if_failed=_RETRIES).fetch(
                filename, downloader=pooch.HTTPDownloader(timeout=_TIMEOUT_SECONDS)
            )
            # A scratch file is its owner's alone, and a cache may be shared.
            path.chmod(path.parent.stat().st_mode & 0o666)
        except ValueError:
            cause = "the download has the wrong checksum"
        except OSError as error:
            cause = error.strerror or "no connection, or the server did not send it"
        else:
            return path
    state = "is damaged and cannot be replaced" if path.exists() else "cannot be fetched"
    raise BoltztuneError(
        f"{name}: {filename} {state} ({cause}). Download {source.mirrors[0]}{filename} and save "
        f"it as {path}, or set BOLTZTUNE_DATA to a folder that holds {name}/{filename}."
    )


def _images(name: str, pixels: np.ndarray, labels: np.ndarray, side: int) -> Table:
    values = np.ascontiguousarray(pixels, dtype=np.uint8).reshape(-1, side * side)
    return Table(values, labels.ravel().astype(np.int64), (side, side), name, label_name="label")


def _digits(name: str) -> Dataset:
    """Read the file behind ``load_digits``, whose package takes long to import."""
    path = Path(sklearn.__file__).parent / "datasets" / "data" / "digits.csv.gz"
    rows = pd.read_csv(path, header=None).to_numpy()
    return Dataset(_images(name, rows[:, :-1], rows[:, -1], 8))


def _semeion(name: str) -> Dataset:
    rows = pd.read_csv(fetch(name, "semeion.data"), sep=r"\s+", header=None).to_numpy()
    return Dataset(_images(name, rows[:, :256], rows[:, 256:].argmax(axis=1), 16))


def _caltech(name: str) -> Dataset:
    from scipy.io import loadmat

    arrays = loadmat(fetch(name, "caltech101_silhouettes_28_split1.mat"))

    def part(prefix: str) -> Table:
        # MATLAB stores each image column by column.
        upright = arrays[f"{prefix}_data"].reshape(-1, 28, 28).transpose(0, 2, 1)
        return _images(name, upright, arrays[f"{prefix}_labels"], 28)

    return Dataset(part("train"), part("val"), part("test"))


def _mnist(name: str) -> Dataset:
    def part(prefix: str) -> Table:
        # The reader takes the labels from the file beside the images.
        fetch(name, f"{prefix}-labels-idx1-ubyte.gz")
        table = read_table(fetch(name, f"{prefix}-images-idx3-ubyte.gz"))
        assert table.labels is not None
        return _images(name, table.values, table.labels, 28)

    return Dataset(part("train"), test=part("t10k"))


_LOADERS: dict[str, Callable[[str], Dataset]] = {
    "digits": _digits,
    "semeion": _semeion,
    "caltech101-silhouettes": _caltech,
    "mnist": _mnist,
}
DATASET_NAMES = tuple(_LOADERS)
