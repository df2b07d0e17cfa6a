"""Plan files: the arguments of ``compare`` in TOML."""

from collections.abc import Mapping
from contextlib import chdir
from pathlib import Path
from typing import Any

from boltztune._errors import InputError
from boltztune._files import StrPath, read_toml
from boltztune.files import DATASET_NAMES
from boltztune.optimizers import OptimizerSpec
from boltztune.search.spaces import read_space
from boltztune.studies.grid import function_named, with_labels

# A plan's keys are the command's flags. Each maps to compare's argument, and its valid types.
_KEYS: dict[str, tuple[str, Any]] = {
    "datasets": ("data", list | str),
    "label": ("label", str | int),
    "schema": ("schema", dict | str),
    "optimizers": ("optimizers", list | dict | str),
    "kinds": ("kinds", list | str),
    "layers": ("layers", list | int),
    "code": ("code", int),
    "algorithms": ("algorithms", list | str),
    "runs": ("runs", int),
    "trials": ("n_trials", int),
    "timeout": ("timeout", int | float),
    "objective": ("objective", str),
    "space": ("space", dict | str),
    "layerwise": ("layerwise", bool),
    "prune": ("prune", bool),
    "valid": ("validation", int | float | str),
    "test": ("test", int | float | str),
    "device": ("device", str),
    "seed": ("random_state", int),
}


def read_plan(path: StrPath) -> dict[str, Any]:
    """Read a plan, which is the settings of a study in TOML.

    Parameters
    ----------
    path : path
        The file. Its keys are the flags of ``boltztune compare``, and its paths start from its
        own folder.

    Returns
    -------
    dict
        Keyword arguments for ``compare``.

    Examples
    --------
    >>> from pathlib import Path
    >>> import boltztune as bt
    >>> _ = Path("plan.toml").write_text('datasets = ["digits"]\\nruns = 5\\ntrials = 20')
    >>> bt.read_plan("plan.toml")
    {'data': ['digits'], 'runs': 5, 'n_trials': 20}
    """
    plan, folder = read_toml(path), Path(path).parent
    for key, value in plan.items():
        if key not in _KEYS:
            raise InputError(f"{path}: unknown key {key!r}. Valid are: {', '.join(_KEYS)}.")
        if not isinstance(value, _KEYS[key][1]):
            valid = str(getattr(_KEYS[key][1], "__name__", _KEYS[key][1])).replace("|", "or")
            raise InputError(f"{path}, {key}: {value!r:.60} is of the wrong type. Give {valid}.")

    def locate(source: Any) -> Any:
        return source if source in DATASET_NAMES else str(folder / str(source))

    if "datasets" in plan:
        sources = plan["datasets"]
        if not isinstance(sources, list):
            sources = [sources]
        with chdir(folder):
            plan["datasets"] = [function_named(source) or locate(source) for source in sources]
    for key in ("valid", "test", "space", "schema"):
        if isinstance(plan.get(key), str):
            plan[key] = locate(plan[key])
    if "space" in plan:
        plan["space"] = read_space(plan["space"], f"{path}, space")
    if "optimizers" in plan:
        plan["optimizers"] = _optimizers(plan["optimizers"], Path(path))
    return {_KEYS[key][0]: value for key, value in plan.items()}


def _optimizers(entries: Any, path: Path) -> dict[str, OptimizerSpec]:
    """Read a list of names or tables, or a table by label. A table is a name and parameters."""
    labelled = {}
    for label, entry in with_labels(entries):
        params = dict(entry) if isinstance(entry, Mapping) else {"name": entry}
        label = params.pop("label", label)
        name = params.pop("name", label)
        if not isinstance(name, str):
            raise InputError(f'{path}, optimizers: {entry!r:.60} lacks a name, like name = "pso".')
        is_beside_plan = (path.parent / f"{name.partition(':')[0]}.py").is_file()
        try:
            with chdir(path.parent if is_beside_plan else "."):
                spec = OptimizerSpec.parse(name, **params)
        except InputError as error:
            raise InputError(f"{path}: {error}") from error
        label = str(label or spec.label)
        if label in labelled:
            raise InputError(f"{path}: two optimizers are called {label!r}. Give each a label.")
        labelled[label] = spec
    return labelled
