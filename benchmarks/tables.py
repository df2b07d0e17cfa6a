"""Tables: filled gaps, drawn rows and outliers beside their peers, and large tables.

    BOLTZTUNE_DATA=... python benchmarks/tables.py [PART ...] [--seeds N]

The parts large and threads need two idle cores. The others run on one thread. The part filling
needs LightGBM. Coverage has a script of its own, table_coverage.py.
"""

import argparse

import table_filling
import table_kernels
import table_outliers
import table_predicting
import table_rules
import table_samples
import table_scale
import table_strays
from threadpoolctl import threadpool_limits

SEEDED = {
    "filling": table_filling.main,
    "strays": table_strays.main,
    "predicting": table_predicting.main,
    "rules": table_rules.main,
    "samples": table_samples.main,
    "outliers": table_outliers.main,
}
TIMED = {"kernels": table_kernels.main, "large": table_scale.large, "threads": table_scale.threads}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"of {', '.join(SEEDED | TIMED)}; default: all")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    for part in options.parts or SEEDED | TIMED:
        print(f"\n{part}", flush=True)
        with threadpool_limits(1):
            SEEDED[part](seeds=range(options.seeds)) if part in SEEDED else TIMED[part]()
