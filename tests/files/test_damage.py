"""A damaged or oversized file is refused in one line: no traceback, hang or huge allocation."""

import gzip
import io
import struct
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from xlwt.CompoundDoc import XlsDoc

from boltztune import InputError
from boltztune.files import read_table
from boltztune.files.source import parsing
from boltztune.tables import TableEncoder
from tests.files.forms import WRITERS
from tests.files.typed_forms import FRAME_WRITERS, PACKAGE_WRITERS, write_mat73

X = np.random.default_rng(0).normal(size=(7, 3)).astype(np.float32)
Y = np.array([1, 2, 3, 1, 2, 3, 1])
TEXT = {"a.csv", "a.txt", "a.svm", "a.opf"}


def damaged(data, count, seed=0):
    """Yield copies with bytes changed, words set to extremes, and stretches cut out or doubled."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        at = int(rng.integers(len(data) if rng.random() < 0.5 else min(len(data), 256)))
        end = at + int(rng.integers(1, 9))
        edits = [
            (at, at + 1, rng.bytes(1)),
            (at - at % 4, at - at % 4 + 4, [b"\xff\xff\xff\x7f", b"\xff" * 4, bytes(4)][end % 3]),
            (at, end, b""),
            (at, at, data[at:end]),
        ]
        start, stop, inserted = edits[rng.integers(len(edits))]
        yield data[:start] + inserted + data[stop:]


def refusal(path, data):
    """Return the message, or None if the file is read and encoded."""
    path.write_bytes(data)
    try:
        table = read_table(path)
        table.encoder().fit(table.values).transform(table.values)
    except InputError as error:
        return str(error)
    return None


@pytest.fixture(params=[*WRITERS, "a.png"])
def sample(request, tmp_path):
    path = tmp_path / request.param
    if path.suffix == ".png":
        Image.fromarray((X > 0).astype(np.uint8) * 255).save(path)
    else:
        WRITERS[path.name](path, X, Y)
    return path, path.read_bytes()


@pytest.mark.filterwarnings("ignore:invalid value")  # Random bytes include signalling NaNs.
def test_corruption_is_read_or_refused_in_one_line(sample):
    path, data = sample
    messages = [refusal(path, copy) for copy in damaged(data, 80)]
    assert any(messages)
    assert not any("\n" in message for message in messages if message)


FRAME = pd.DataFrame(X.astype(float), columns=list("abc")).assign(d=list("xyzxyzx"))
NAMED = FRAME_WRITERS | PACKAGE_WRITERS | {"new.mat": lambda path, _: write_mat73(path, X=X, y=Y)}
READ_APART = {"a.sav", "a.zsav", "a.xpt", "new.mat"}


@pytest.mark.filterwarnings("ignore:invalid value")
@pytest.mark.parametrize("name", NAMED)
def test_corruption_of_named_columns_is_read_or_refused_in_one_line(tmp_path, name):
    NAMED[name](tmp_path / name, FRAME)
    data = (tmp_path / name).read_bytes()
    copies = [data[: len(data) // 2 + 1], *damaged(data, 2 if name in READ_APART else 60)]
    messages = [refusal(tmp_path / name, copy) for copy in copies]
    assert any(messages)
    assert not any("\n" in message for message in messages if message)


def test_a_cut_off_file_is_refused(sample):
    path, data = sample
    if path.name in TEXT:
        # Text that is cut at a row's end is still a valid file, so cut within the last row.
        last_row = data.rindex(b"\n", 0, -1) + 1
        last_value = max(data.rindex(mark) for mark in (b",", b" ") if mark in data)
        cuts = range(last_row + 1, last_value)
        if path.name == "a.svm":  # A row may end after any pair, but not within one.
            cuts = [cut for cut in cuts if data[:cut].endswith(b":")]
        assert cuts and refusal(path, data) is None
        assert [cut for cut in cuts if refusal(path, data[:cut]) is None] == []
        return
    cuts = range(0, len(data), len(data) // 20)
    accepted = [cut for cut in cuts if refusal(path, data[:cut]) is None]
    # A MAT file may end between two variables, and a PNG has all its pixels before its end.
    assert len(accepted) <= (1 if path.suffix in (".mat", ".png") else 0)


@pytest.mark.parametrize(("pointers", "index"), [([0, 9, 0], 0), ([0, 1, 1], 10**6)])
def test_a_sparse_matrix_cannot_point_outside_itself(tmp_path, pointers, index):
    parts = {"data": [1.0], "indices": [index], "indptr": pointers}
    np.savez(tmp_path / "a.npz", format="csc", shape=[2, 2], **parts)
    with pytest.raises(InputError, match="damaged"):
        read_table(tmp_path / "a.npz")


@pytest.mark.parametrize("options", [{}, {"format": "xlsx"}])
def test_a_password_is_told_from_damage(tmp_path, options):
    """An old workbook has the record FILEPASS, and a new one is a stream in an old container."""
    begin = struct.pack("<6H8x", 0x809, 16, 0x600, 5, 0, 0)
    XlsDoc().save(str(tmp_path / "a.xls"), begin + struct.pack("<2H6x", 0x2F, 6))
    XlsDoc().save(str(tmp_path / "a.xlsx"), bytes(range(256)))
    container = (tmp_path / "a.xlsx").read_bytes()
    with pytest.raises(InputError, match="damaged"):
        read_table(tmp_path / "a.xlsx", **options)

    old, new = (
        name.encode("utf-16-le").ljust(64, b"\0") + struct.pack("<H", 2 * len(name) + 2)
        for name in ("Workbook", "EncryptedPackage")
    )
    (tmp_path / "a.xlsx").write_bytes(container.replace(old, new))
    for name, own in ("a.xls", {}), ("a.xlsx", options):
        with pytest.raises(InputError, match=f"{name}: the workbook is protected by a password"):
            read_table(tmp_path / name, **own)


def test_a_library_that_recurses_without_end_has_met_damage(tmp_path):
    with pytest.raises(InputError, match="damaged"), parsing(tmp_path / "a.xls", "xls"):
        raise RecursionError


def _npy(shape):
    stream = io.BytesIO()
    header = {"descr": "<f8", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, header)
    return stream.getvalue() + bytes(64)


def _zipped(name, data):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        archive.writestr(name, data)
    return stream.getvalue()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("a.npy", _npy((10**6, 10**6))),
        ("b.npy", _npy((10**5, 10**3))),
        ("a.npz", _zipped("X.npy", _npy((10**6, 10**6)))),
        ("a.idx", struct.pack(">HBB3I", 0, 8, 3, 10**6, 1000, 1000) + bytes(64)),
        ("a.dat", struct.pack("<3i", 10**6, 2, 10**6) + bytes(64)),
        ("a.opf", b"1000000 2 1000000\n0 1 0.5 0.5\n"),
        ("a.svm", b"1 2000000000:1\n"),
        ("b.svm", b"1 1000000000000:1\n"),
        ("a.mat", struct.pack("<5i", 0, 10**6, 10**6, 0, 2) + b"X\0" + bytes(64)),
        ("a.pgm", b"P5 1000000 1000000 255 " + bytes(64)),
        ("a.csv", b"0," * 2 * 10**6),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_huge_claim_allocates_nothing(tmp_path, name, data):
    refusal(tmp_path / name, data)  # Imports are not to count.
    tracemalloc.start()
    message = refusal(tmp_path / name, data)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert name in message
    assert peak < 50e6


@pytest.mark.parametrize("name", ["ROWS", "COLUMNS", "UNPACKED_BYTES"])
def test_limits_are_adjustable(tmp_path, monkeypatch, name):
    data = gzip.compress(b"a,b,c\n" + b"1,2,x\n3,4,y\n5,6,z\n" * 2)
    assert refusal(tmp_path / "a.csv.gz", data) is None
    monkeypatch.setenv(f"BOLTZTUNE_MAX_{name}", "2")
    assert f"BOLTZTUNE_MAX_{name}" in refusal(tmp_path / "a.csv.gz", data)


def test_a_stored_encoder_is_not_trusted():
    rows = np.array([["a", "y", 1.5], ["b", "n", 2.5], ["a", "y", 3.5]], dtype=object)
    state = TableEncoder().fit(rows).to_dict()
    holders = [state, state["settings"], *state["columns"]]
    junk = [None, -1, 10**12, float("nan"), "x", [], [[]], ["a", "a"], {}, {"x": 1}]
    refused = 0
    for holder in holders:
        for key in list(holder) or ["image_shape", "threshold", "label", "columns"]:
            before = dict(holder)
            for value in junk:
                holder[key] = value
                try:
                    encoder = TableEncoder.from_dict(state)
                    units = encoder.transform(rows)
                    assert encoder.inverse_transform(units, tidy=True).shape == rows.shape
                except InputError:
                    refused += 1
            holder.clear()
            holder.update(before)
    assert refused > 200
