"""The named data sets, with downloads from a server on loopback."""

import hashlib
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest
from scipy.io import loadmat
from sklearn.datasets import load_digits

from boltztune import BoltztuneError, InputError
from boltztune.files import datasets, load_data, load_dataset

CONTENT = b"0 1 0 1\n" * 100


class Mirror(BaseHTTPRequestHandler):
    def do_GET(self):
        kind = self.path.split("/")[1]
        self.server.asked.append(kind)
        kind = "good" if self.server.asked.count("busy") > 1 else kind
        self.send_response({"absent": 404, "busy": 503}.get(kind, 200))
        self.send_header("Content-Length", str(len(CONTENT)))
        self.end_headers()
        self.wfile.write({"cut": CONTENT[:100], "wrong": CONTENT[::-1]}.get(kind, CONTENT))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Give the set 'toy' these mirrors, and return the list of those that get asked."""
    server = HTTPServer(("127.0.0.1", 0), Mirror)
    server.asked = []
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setenv("BOLTZTUNE_DATA", str(tmp_path))
    monkeypatch.setattr("time.sleep", lambda _: None)
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def publish(*kinds):
        mirrors = tuple(f"http://127.0.0.1:{server.server_port}/{kind}/" for kind in kinds)
        files = {"toy.data": hashlib.sha256(CONTENT).hexdigest()}
        monkeypatch.setattr(datasets, "PUBLISHERS", {"toy": datasets.Publisher(mirrors, files)})
        return server.asked

    yield publish
    server.shutdown()
    server.server_close()


def test_the_next_mirror_is_tried_and_the_file_is_cached(publish):
    asked = publish("absent", "wrong", "good")
    for _ in range(2):
        assert datasets.fetch("toy", "toy.data").read_bytes() == CONTENT
    assert asked == ["absent"] * 3 + ["wrong"] * 3 + ["good"]


def test_a_busy_server_is_asked_again_and_others_may_read_the_file(publish, tmp_path):
    asked = publish("busy")
    (tmp_path / "usual").touch()
    assert datasets.fetch("toy", "toy.data").stat().st_mode == (tmp_path / "usual").stat().st_mode
    assert asked == ["busy"] * 2


@pytest.mark.parametrize("kind", ["cut", "wrong", "absent"])
def test_a_broken_download_is_not_kept(publish, tmp_path, kind):
    publish(kind)
    with pytest.raises(BoltztuneError) as failure:
        datasets.fetch("toy", "toy.data")
    assert f"/{kind}/toy.data and save it as {tmp_path / 'toy' / 'toy.data'}" in str(failure.value)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]


def test_a_damaged_cached_file_is_not_used(publish, tmp_path):
    (tmp_path / "toy").mkdir()
    (tmp_path / "toy" / "toy.data").write_bytes(CONTENT[:50])
    publish("absent")
    with pytest.raises(BoltztuneError, match="is damaged"):
        datasets.fetch("toy", "toy.data")
    publish("good")
    assert datasets.fetch("toy", "toy.data").read_bytes() == CONTENT


def test_digits_are_grey_images():
    table = load_data("digits").train
    encoder = table.encoder().fit(table.values)
    assert (encoder.image_shape_, encoder.visible_) == ((8, 8), "bernoulli")
    np.testing.assert_array_equal(encoder.transform(table.values), table.values / 16)


def test_digits_are_those_of_scikit_learn():
    theirs, ours = load_digits(), load_dataset("digits").train
    assert np.array_equal(ours.values, theirs.data) and np.array_equal(ours.labels, theirs.target)


def test_unknown_name():
    with pytest.raises(InputError, match="semeion"):
        load_data("semion")


@pytest.fixture
def cached(papers_data):
    """The cache folder, if it is so complete that nothing will be downloaded."""
    for name, publisher in datasets.PUBLISHERS.items():
        if not all((papers_data / name / file).exists() for file in publisher.files):
            pytest.skip(f"{name} is not in BOLTZTUNE_DATA")
    return papers_data


def test_the_papers_sets(cached):
    semeion = load_dataset("semeion").train
    assert (semeion.values.shape, set(semeion.labels)) == ((1593, 256), set(range(10)))
    mnist = load_dataset("mnist")
    assert (mnist.train.values.shape, len(mnist.test)) == ((60000, 784), 10000)
    assert mnist.train.labels[:5].tolist() == [5, 0, 4, 1, 9]
    caltech = load_dataset("caltech101-silhouettes")
    assert [len(caltech.train), len(caltech.valid), len(caltech.test)] == [4100, 2264, 2307]
    stored = loadmat(next((cached / "caltech101-silhouettes").glob("*.mat")))["train_data"][0]
    upright = stored.reshape(28, 28, order="F")
    np.testing.assert_array_equal(caltech.train.values[0].reshape(28, 28), upright)
