"""A longer run of the tests of damage: python -m tests.files.fuzz COPIES [SEED]"""

import faulthandler
import sys
import tempfile
import traceback
import warnings
from pathlib import Path

import numpy as np

from tests.files import test_damage, test_habits, test_text
from tests.files.test_damage import damaged, refusal

PIECES = [*b'",;\t|\n\r -.()[]{}<>:#%$e0', *"€²−\ufeff".encode()]


def samples(folder):
    for name, write in test_damage.WRITERS.items():
        write(folder / name, test_damage.X, test_damage.Y)
        yield name, (folder / name).read_bytes()
    for name, write in test_damage.NAMED.items():
        write(folder / name, test_damage.FRAME)
        yield name, (folder / name).read_bytes()
    for content in test_text.SAME_AS_CLEAN.values():
        yield "a.csv", content if isinstance(content, bytes) else content.encode()
    amounts = [[form(x) for form in test_habits.AMOUNTS.values()] for x in test_habits.WHOLE[:4]]
    around = [above + test_habits.BODY[:5] + below for above, below in test_habits.AROUND.values()]
    for lines in [amounts, *around]:
        test_habits.write_text(folder / "a.csv", lines)
        yield "a.csv", (folder / "a.csv").read_bytes()


def mistyped(data, count, seed):
    """Yield copies with several of the characters that have a meaning put in."""
    rng = np.random.default_rng(seed)
    for _ in range(count):
        copy = bytearray(data)
        for at in rng.integers(len(data), size=rng.integers(1, 6)):
            copy[at : at + rng.integers(8)] = bytes(rng.choice(PIECES, rng.integers(3)).tolist())
        yield bytes(copy)


def main(count, seed=1):
    warnings.simplefilter("ignore")
    folder, faults, n_files = Path(tempfile.mkdtemp()), set(), 0
    for name, data in samples(folder):
        own = count // 100 if name in test_damage.READ_APART else count // 2
        for copy in (*damaged(data, own, seed), *mistyped(data, own, seed)):
            faulthandler.dump_traceback_later(60, exit=True)
            n_files += 1
            try:
                assert "\n" not in (refusal(folder / name, copy) or "")
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)[-1]
                if (place.filename, place.lineno) not in faults:
                    faults.add((place.filename, place.lineno))
                    print(name, copy[:300], traceback.format_exc(-3), flush=True)
    print(f"{n_files:,} files, {len(faults)} faults")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
