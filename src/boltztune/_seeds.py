"""Random streams addressed by name, so that no result depends on the order of the work."""

import hashlib
import secrets
from typing import Any

import numpy as np

from boltztune._limits import check_count


def as_seed(random_state: Any) -> int:
    """Return an int for whatever scikit-learn accepts, without touching the global state."""
    if random_state is None:
        return secrets.randbits(32)
    if isinstance(random_state, np.random.RandomState | np.random.Generator):
        return int.from_bytes(random_state.bytes(4))
    return check_count(random_state, "random_state (--seed)", least=0)


def derive_seed(seed: int, *position: str | int) -> int:
    """Return a 63-bit seed for the stream at ``position``, such as ``("run", 3, "trial", 17)``."""
    path = "\0".join(map(str, (seed, *position)))
    digest = hashlib.blake2b(path.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1
