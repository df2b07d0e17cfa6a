"""What each binary format and an image folder need beyond a plain round trip."""

import gzip
import struct

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import io, sparse

from boltztune import InputError
from boltztune.files import load_data, read_table
from tests.files.forms import WRITERS, dense

X = np.arange(24, dtype=np.float32).reshape(6, 4) / 4
Y = np.array([1, 2, 1, 2, 1, 2])
IMAGES = np.arange(5 * 4 * 4, dtype=np.uint8).reshape(5, 4, 4)


@pytest.mark.parametrize("name", sorted(set(WRITERS) - {"old.mat"}))
def test_content_tells_the_format_without_an_ending(tmp_path, name):
    WRITERS[name](tmp_path / name, X, Y)
    np.testing.assert_array_equal(
        dense(read_table((tmp_path / name).rename(tmp_path / "x")).values), X
    )


def test_libopf_text_without_its_first_line(tmp_path):
    WRITERS["a.opf"](tmp_path / "a.txt", X, Y)
    (tmp_path / "a.txt").write_text((tmp_path / "a.txt").read_text().partition("\n")[2])
    table = read_table(tmp_path / "a.txt")
    np.testing.assert_array_equal(table.values, X)
    assert (table.labels.tolist(), table.row_names.tolist()) == (Y.tolist(), [0, 1, 2, 3, 4, 5])
    assert read_table(tmp_path / "a.txt", format="text").values.shape == (6, 6)


def test_a_later_svmlight_file_counts_columns_as_the_first(tmp_path):
    (tmp_path / "train.svm").write_text("1 0:1 2:1\n0 1:1 3:1\n")
    (tmp_path / "test.svm").write_text("1 2:1\n")
    data = load_data(tmp_path / "train.svm", test=tmp_path / "test.svm")
    units = data.train.encoder().fit(data.train.values).transform(data.test.values)
    assert sparse.issparse(units)
    assert units.toarray().tolist() == [[0, 0, 1, 0]]


def test_pickles_are_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{}, {}]))
    np.savez(tmp_path / "a.npz", X=np.array([{}, {}]))
    pd.DataFrame(X).to_pickle(tmp_path / "a.pkl")
    for name in ("a.npy", "a.npz", "a.pkl"):
        with pytest.raises(InputError, match="pickle"):
            read_table(tmp_path / name)


def test_choosing_among_arrays(tmp_path):
    np.savez(tmp_path / "a.npz", x_train=X, y_train=Y, x_test=X + 1, y_test=np.eye(3)[Y])
    assert read_table(tmp_path / "a.npz").label_name == "y_train"
    test = read_table(tmp_path / "a.npz", key="x_test")
    assert (test.values[0, 0], test.labels.tolist()) == (1, Y.tolist())
    np.savez(tmp_path / "b.npz", left=X, right=X)
    with pytest.raises(InputError, match="--key one of 'left', 'right'"):
        read_table(tmp_path / "b.npz")


def test_stacks_of_images_keep_their_shape(tmp_path):
    np.save(tmp_path / "a.npy", IMAGES)
    np.save(tmp_path / "channels.npy", np.repeat(IMAGES[:, None, :, :2], 3, axis=1))
    io.savemat(tmp_path / "a.mat", {"images": np.moveaxis(IMAGES, 0, -1)})
    header = struct.pack(">HBB3I", 0, 8, 3, *IMAGES.shape)
    (tmp_path / "t-images-idx3-ubyte.gz").write_bytes(gzip.compress(header + IMAGES.tobytes()))
    labels = struct.pack(">HBBI", 0, 8, 1, 5) + bytes([4, 3, 2, 1, 0])
    (tmp_path / "t-labels-idx1-ubyte.gz").write_bytes(gzip.compress(labels))
    for name in ("a.npy", "a.mat", "t-images-idx3-ubyte.gz"):
        table = read_table(tmp_path / name)
        np.testing.assert_array_equal(table.values.reshape(-1, *table.image_shape), IMAGES)
    assert table.labels.tolist() == [4, 3, 2, 1, 0]
    assert read_table(tmp_path / "channels.npy").image_shape == (4, 2, 3)


def test_workbook_with_notes_first_and_an_offset_table(tmp_path):
    frame = pd.DataFrame({"a": [1.5, 2.5], "zip": ["01", "02"], "ok": [True, False]})
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"About": ["a note"]}).to_excel(book, sheet_name="Notes", index=False)
        frame.to_excel(book, sheet_name="Data", index=False, startrow=2, startcol=1)
    values = read_table(tmp_path / "a.xlsx").values
    assert values.to_dict("list") == {"a": [1.5, 2.5], "zip": ["01", "02"], "ok": ["True", "False"]}
    assert list(read_table(tmp_path / "a.xlsx", key="notes").values) == ["About"]


def test_image_folder(tmp_path):
    for name, image in {
        "cat/10.png": Image.new("L", (3, 2), 10),
        "cat/9.bmp": Image.new("RGB", (3, 2), (9, 9, 9)),
        "dog/clear.png": Image.new("RGBA", (3, 2), (0, 0, 0, 0)),
        "dog/deep.png": Image.fromarray(np.full((2, 3), 257 * 100, np.uint16)),
    }.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        image.save(tmp_path / name)
    (tmp_path / "README.txt").write_text("pets")
    table = read_table(tmp_path)
    assert (table.image_shape, table.values[:, 0].tolist()) == ((2, 3), [9, 10, 255, 100])
    assert table.labels.tolist() == ["cat", "cat", "dog", "dog"]
    assert "README.txt" in table.notes[0]

    Image.new("RGB", (6, 4), (255, 0, 0)).save(tmp_path / "dog/red.png")
    with pytest.raises(InputError, match=r"red\.png is 4x6.*--image-shape"):
        read_table(tmp_path)
    assert read_table(tmp_path, image_shape="2x3x3").values[-1, :3].tolist() == [255, 0, 0]


@pytest.mark.parametrize(
    "shape, beside, options",
    [
        ((8, 6), {"y": np.arange(9) % 2}, {}),
        ((8, 6), {}, {"image_shape": "8x6"}),
        ((8, 8, 3), {}, {}),
        ((9, 6), {}, {"image_shape": "9x6"}),
    ],
)
@pytest.mark.parametrize("axis", [0, -1])
def test_matlab_images_are_stacked_along_either_axis(tmp_path, shape, beside, options, axis):
    images = np.random.default_rng(0).integers(256, size=(9, *shape), dtype=np.uint8)
    io.savemat(tmp_path / "a.mat", {"X": np.moveaxis(images, 0, axis), **beside})
    table = read_table(tmp_path / "a.mat", **options)
    np.testing.assert_array_equal(table.values.reshape(-1, *table.image_shape), images)


def test_matlabs_own_cube_is_stacked_along_the_last_axis(tmp_path):
    io.savemat(tmp_path / "a.mat", {"X": np.moveaxis(IMAGES[:4], 0, -1)})
    header = b"MATLAB 5.0 MAT-file, Platform: GLNXA64, Created on".ljust(116)
    (tmp_path / "a.mat").write_bytes(header + (tmp_path / "a.mat").read_bytes()[116:])
    np.testing.assert_array_equal(read_table(tmp_path / "a.mat").values, IMAGES[:4].reshape(4, -1))


def test_images_of_16_bits_keep_their_levels(tmp_path):
    images = IMAGES.astype(np.uint16) * 13
    for number, image in enumerate(images):
        Image.fromarray(image).save(tmp_path / f"{number}.png", transparency=13)
    images[images == 13] = 65535
    np.testing.assert_array_equal(read_table(tmp_path).values, images.reshape(5, -1))
    smaller = read_table(tmp_path / "4.png", image_shape="1x1x3").values
    np.testing.assert_allclose(smaller, np.full((1, 3), images[4].mean()), atol=1)


def test_further_pages_get_a_note(tmp_path):
    first, *others = map(Image.fromarray, IMAGES)
    first.save(tmp_path / "a.tif", save_all=True, append_images=others)
    assert "first page" in read_table(tmp_path / "a.tif").notes[0]
