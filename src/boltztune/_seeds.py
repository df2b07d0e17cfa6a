"""Random streams addressed by name, so that no result depends on the order of the work."""

import hashlib


def derive_seed(seed: int, *position: str | int) -> int:
    """Return a 63-bit seed for the stream at ``position``, such as ``("run", 3, "trial", 17)``."""
    path = "\0".join(map(str, (seed, *position)))
    digest = hashlib.blake2b(path.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 1
