"""Writers for every format, built on other libraries or straight from the format's layout."""

import gzip
import struct

import numpy as np
import pandas as pd
from scipy import io, sparse
from sklearn.datasets import dump_svmlight_file


def _idx(path, X, y):
    path.write_bytes(struct.pack(">HBBII", 0, 0x0D, 2, *X.shape) + X.astype(">f4").tobytes())


def _libopf(path, X, y):
    rows = (struct.pack(f"<2i{len(x)}f", at, y[at], *x) for at, x in enumerate(X))
    path.write_bytes(struct.pack("<3i", len(X), max(y), X.shape[1]) + b"".join(rows))


def _libopf_text(path, X, y):
    rows = [[len(X), max(y), X.shape[1]], *([at, y[at], *x] for at, x in enumerate(X.tolist()))]
    path.write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))


def _svmlight(path, X, y):
    # Explicit zeros, since the format cannot otherwise show a last column that is all zero.
    full = sparse.csr_matrix(np.ones(X.shape))
    full.data = X.ravel().astype(float)
    dump_svmlight_file(full, y, str(path), zero_based=False)


def _frame(X):
    return pd.DataFrame(X.astype(float)).add_prefix("x")


# Each takes a path, a float32 matrix and labels from 1 up.
WRITERS = {
    "a.csv": lambda path, X, y: _frame(X).to_csv(path, index=False),
    "a.csv.gz": lambda path, X, y: path.write_bytes(
        gzip.compress(_frame(X).to_csv().encode(), mtime=0)
    ),
    "a.txt": lambda path, X, y: np.savetxt(path, X),
    "a.xlsx": lambda path, X, y: _frame(X).to_excel(path, index=False),
    "a.parquet": lambda path, X, y: _frame(X).to_parquet(path),
    "a.npy": lambda path, X, y: np.save(path, np.asfortranarray(X.astype(">f4"))),
    "a.npz": lambda path, X, y: np.savez_compressed(path, X=X, y=y),
    "sparse.npz": lambda path, X, y: sparse.save_npz(path, sparse.csc_matrix(X), compressed=False),
    "a.mat": lambda path, X, y: io.savemat(path, {"data": X, "labels": y, "about": {"by": "x"}}),
    "packed.mat": lambda path, X, y: io.savemat(path, {"X": X, "y": y}, do_compression=True),
    "sparse.mat": lambda path, X, y: io.savemat(path, {"X": sparse.csc_matrix(X.astype(float))}),
    "old.mat": lambda path, X, y: io.savemat(path, {"X": X}, format="4"),
    "a.idx": _idx,
    "a.svm": _svmlight,
    "a.dat": _libopf,
    "a.opf": _libopf_text,
}
WITH_LABELS = {"a.npz", "a.mat", "packed.mat", "a.svm", "a.dat", "a.opf"}


def dense(values):
    return np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=np.float32)
