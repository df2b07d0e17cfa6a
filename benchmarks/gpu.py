"""Whole ``fit`` calls on a GPU beside learnergy's, and beside our CPU engine on one thread.

All of MNIST, on above 127, for five epochs of cd. The peer (``pip install learnergy``) gets its
rows on the device already, whole batches from its loader, and the rate and momentum that are best
on validation rows. Usage: python benchmarks/gpu.py
"""

import logging
from itertools import product

import numpy as np
import torch
from common import best_times, hold_out, mnist_bits
from learnergy.models.bernoulli import RBM as PeerRBM
from threadpoolctl import threadpool_limits

import boltztune as bt
from boltztune.engines import trainer

SHAPES = (100, 20), (500, 128), (2000, 512), (8000, 2048)  # hidden units, and a batch's rows
EPOCHS = 5
PEER_SETTINGS = list(product((0.03, 0.1, 0.3), (0.5, 0.9)))
_STEPS_TO_CHOOSE = 300


class WholeBatches(torch.utils.data.Dataset):
    """Spares the loader its row-by-row reading, which would take most of the peer's time."""

    def __init__(self, X: np.ndarray) -> None:
        self.rows = torch.from_numpy(X).cuda()

    def __len__(self) -> int:
        return len(self.rows)

    def __getitems__(self, index: list[int]) -> torch.Tensor:
        return self.rows[index]


def fit_peer(
    rows: WholeBatches, hidden: int, batch: int, setting: tuple[float, float], epochs: int
) -> PeerRBM:
    peer = PeerRBM(784, hidden, learning_rate=setting[0], momentum=setting[1], use_gpu=True)
    peer.fit(rows, batch_size=batch, epochs=epochs)
    return peer


def peer_error(peer: PeerRBM, X: np.ndarray) -> float:
    with torch.no_grad():
        rows = torch.from_numpy(X).cuda()
        return float(((peer.visible_sampling(peer(rows))[0] - rows) ** 2).mean())


def race(train: np.ndarray, test: np.ndarray, hidden: int, batch: int) -> None:
    fitting, validation = hold_out(train, batch)
    some, rows = WholeBatches(fitting[: _STEPS_TO_CHOOSE * batch]), WholeBatches(train)
    epochs = min(-(-_STEPS_TO_CHOOSE * batch // len(some)), EPOCHS)
    setting = min(
        PEER_SETTINGS,
        key=lambda x: peer_error(fit_peer(some, hidden, batch, x, epochs), validation),
    )
    shape = {"n_components": hidden, "batch_size": batch, "n_iter": EPOCHS, "random_state": 0}
    ours, on_cpu, peers = bt.RBM(device="cuda", **shape), bt.RBM(**shape), []

    def unrecorded() -> None:
        usual, trainer.UNRECORDED_STEPS = trainer.UNRECORDED_STEPS, len(train) * EPOCHS
        ours.fit(train)
        trainer.UNRECORDED_STEPS = usual

    (gpu,) = best_times([lambda: ours.fit(train)], repeats=3)
    theirs, plain = best_times(
        [lambda: peers.append(fit_peer(rows, hidden, batch, setting, EPOCHS)), unrecorded], 1
    )
    with threadpool_limits(1):
        (cpu,) = best_times([lambda: on_cpu.fit(train)], 1) if hidden <= 2000 else [np.nan]
    print(
        f"{hidden:6}{batch:6}{gpu:8.2f}{ours.reconstruction_error(test):8.4f}{plain:12.2f}"
        f"{cpu:8.2f}{theirs:13.2f}{peer_error(peers[0], test):8.4f}{theirs / gpu:8.1f}×",
        flush=True,
    )


def main() -> None:
    logging.disable()
    # The loader would take each batch apart into rows, and stack them again.
    torch.utils.data._utils.collate.default_collate = lambda batch: (batch, None)
    train, test = mnist_bits(60_000)
    bt.RBM(n_iter=1).fit(train[:100])
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}")
    print("hidden batch   GPU s   error  no graph s   CPU s  learnergy s   error speed-up")
    for hidden, batch in SHAPES:
        race(train, test, hidden, batch)


if __name__ == "__main__":
    main()
