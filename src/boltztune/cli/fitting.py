"""The model that a command fits for itself, if it is given data and no model."""

from typing import Any

from boltztune.cli.reading import Reading


def fit_default(data: str, reading: Reading, n_models: int, seed: int) -> Any:
    """Train on all rows, with the first guess of the default search."""
    # The search is slow to import, and most commands are given a model.
    from boltztune.cli.searching import read_data
    from boltztune.models import RBM
    from boltztune.running.one_training import plan_training
    from boltztune.running.progress import Display
    from boltztune.search.data.splitter import Splitter
    from boltztune.tables import Dataset

    source = Splitter.of(Dataset(read_data(reading, data, {}).train), 0, 0)
    with Display(verbose=True, unit="epochs") as display:
        display.step("Preparing the rows")
        training = plan_training(RBM(), {"n_models": n_models}, source, None, seed, is_guessed=True)
        display.note(f"Fitting a model to {data}. To keep one, or for a better one, run tune.")
        return training.fit(display)
