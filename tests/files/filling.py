"""Filling a file with a model that takes no time to train."""

import boltztune as bt


def model_of(path, **options):
    table = bt.read_table(path, **options)
    schema = dict(table.schema)
    return bt.RBM(2, visible="auto", schema=schema, n_iter=1, random_state=0).fit(table.values)


def fill(path, name=None, model=None, **options):
    """Return the path of the filled file, which by default has the same ending."""
    out = path.with_name(name or f"filled-{path.name}")
    bt.impute_file(model or model_of(path, **options), path, out, n_sweeps=2, **options)
    return out
