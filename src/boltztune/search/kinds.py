"""The names of the kinds of model, as the command line and the store use them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from boltztune._errors import InputError
from boltztune._limits import check_count
from boltztune.machine.units import is_unit_type
from boltztune.models import (
    DBM,
    DBN,
    RBM,
    DBMClassifier,
    DBNAutoencoder,
    DBNClassifier,
    RBMClassifier,
    RBMRegressor,
)
from boltztune.models.arguments.calls import chooses_units
from boltztune.models.parameters.settings import is_sequence
from boltztune.results.records import given_parameters

# Per kind: the model, and the classifier on top of it if there is one.
KINDS: dict[str, tuple[Any, ...]] = {
    "rbm": (RBM, DBNClassifier),
    "dbn": (DBN, DBNClassifier),
    "dbm": (DBM, DBMClassifier),
    "autoencoder": (DBNAutoencoder,),
    "rbm-classifier": (RBMClassifier, RBMClassifier),
    "rbm-regressor": (RBMRegressor, RBMRegressor),
}
ALGORITHMS = ("cd", "pcd", "fpcd", "ptt", "pl")
_WITHOUT_LABELS = ("reconstruction", "imputation", "likelihood", "pseudo-likelihood")
_MAX_LAYERS, _MOST_CLASS_CODES = 100, 10
_STACKS = (DBN, DBM, DBNClassifier, DBMClassifier, DBNAutoencoder)


def is_boltzmann(estimator: Any) -> bool:
    return isinstance(estimator, (RBM, *_STACKS)) or is_predictor(estimator)


def is_predictor(estimator: Any) -> bool:
    """Tell whether its label is a column of the machine."""
    return isinstance(estimator, RBMClassifier | RBMRegressor)


def is_users_code(estimator: Any) -> bool:
    if not type(estimator).__module__.startswith("boltztune."):
        return True
    units = [getattr(estimator, name, None) for name in ("visible", "hidden")]
    return any(is_unit_type(name) for names in units for name in np.ravel(np.array(names, object)))


def has_own_fit(estimator: Any) -> bool:
    return not getattr(estimator.fit, "__module__", "").startswith("boltztune.")


def is_stack(estimator: Any) -> bool:
    return isinstance(estimator, _STACKS)


def is_autoencoder(estimator: Any) -> bool:
    return isinstance(estimator, DBNAutoencoder)


def types_columns(estimator: Any) -> bool:
    """Tell whether the model leaves the choice of its units to an encoder."""
    return is_boltzmann(estimator) and (chooses_units(estimator) or estimator.schema is not None)


def last_step(estimator: Any) -> Any:
    """Return the end of a pipeline, and any other estimator as it is."""
    if is_boltzmann(estimator):
        return estimator
    from sklearn.pipeline import Pipeline  # slow to import

    return last_step(estimator[-1]) if isinstance(estimator, Pipeline) else estimator


def needs_classifier(objective: Any) -> bool:
    """Tell whether an objective is one of scikit-learn's, which all score predictions."""
    if objective is None or objective in _WITHOUT_LABELS:
        return False
    from sklearn.metrics import get_scorer_names  # slow to import

    return objective in get_scorer_names() or hasattr(objective, "_score_func")


def kind_of(estimator: Any) -> str:
    """Return the name of one of our kinds, or the class name of any other estimator."""
    for kind, classes in reversed(KINDS.items()):
        if isinstance(estimator, classes):
            return kind
    return type(estimator).__name__


def make_model(
    kind: str | None, layers: int | None, *, classifier: bool = False, code: int | None = None
) -> Any:
    """Return a model with default settings. Either of ``kind`` and ``layers`` implies the other."""
    if layers is not None and check_count(layers, "layers") > _MAX_LAYERS:
        raise InputError(f"layers is {layers}. Give at most {_MAX_LAYERS}.")
    kind = str(kind or ("rbm" if layers in (None, 1) else "dbn")).lower()
    if kind not in KINDS:
        raise InputError(f"Unknown kind {kind!r}. Valid are: {', '.join(KINDS)}.")
    layers = layers or (1 if kind.startswith("rbm") else 2)
    if kind.startswith("rbm") and layers != 1:
        raise InputError(f"An rbm has one hidden layer, not {layers}. Use the kind dbn or dbm.")
    if kind == "autoencoder" and classifier:
        raise InputError(
            "An autoencoder predicts no labels. Use the kind dbn or dbm, or the objective "
            "reconstruction."
        )
    if kind != "autoencoder" and code is not None:
        raise InputError(
            f"Only an autoencoder has a code, and the kind is {kind}. Use the kind autoencoder, "
            "or set n_components."
        )
    model = KINDS[kind][classifier]()
    if is_autoencoder(model):
        width, usual_code = model.n_components
        code = usual_code if code is None else check_count(code, "code")
        model.set_params(n_components=(*[width] * (layers - 1), code))
    elif is_stack(model):
        widths = np.atleast_1d(model.n_components).tolist()
        model.set_params(n_components=tuple((widths + widths[-1:] * layers)[:layers]))
    return model


def kind_to_predict(labels: np.ndarray | None) -> str:
    """Return the kind that suits a label. Few numbers are taken for the codes of classes."""
    if labels is None or labels.ndim != 1:
        raise InputError("The objective prediction needs a label. Name its column with --label.")
    column = pd.DataFrame({"label": labels}).infer_objects()
    is_amount = (
        column["label"].dtype.kind in "iuf" and column["label"].nunique() > _MOST_CLASS_CODES
    )
    return "rbm-regressor" if is_amount else "rbm-classifier"


def chosen_parameters(estimator: Any) -> dict[str, Any]:
    """Return the parameters that differ from their defaults, less a seed that trials replace."""
    replaced = ("random_state", "verbose") if is_boltzmann(estimator) else ()
    return {name: x for name, x in given_parameters(estimator).items() if name not in replaced}


def depth_in(space: Mapping[str, Any], layers: int | None) -> int | None:
    """Return the depth that a list of ``n_components`` implies, and else ``layers``."""
    if not is_sequence(space.get("n_components")):
        return layers
    implied = len(space["n_components"])
    if layers not in (None, implied):
        raise InputError(
            f"n_components has {implied} values for {layers} layers. "
            "Give one value, or one for each layer."
        )
    return implied


def with_code(space: Mapping[str, Any], model: Any) -> dict[str, Any]:
    """Return a space that keeps the autoencoder's code: a single width is for the layers below."""
    depth, code = len(model.n_components), model.n_components[-1]
    top, widths = f"layer{depth}__n_components", space.get("n_components", ())
    stated = space.get(top, (widths or [code])[-1] if is_sequence(widths) else code)
    if stated != code or (depth == 1 and not is_sequence(widths) and widths != code):
        raise InputError(
            f"The code has {code} units, but n_components gives the last layer another width. "
            f"List the layers with the code last, like 400,200,{code}, or leave out the code."
        )
    return dict(space) if is_sequence(widths) else {**space, top: code}


def model_for_space(
    space: Mapping[str, Any],
    kind: str | None,
    layers: int | None,
    algorithm: str | None,
    objective: Any,
    device: str,
    code: int | None = None,
    labels: np.ndarray | None = None,
) -> Any:
    """Return the model that the command line's flags describe."""
    if kind is None and objective == "prediction":
        kind = kind_to_predict(labels)
    if kind is None and code is not None:
        kind = "autoencoder"
    if kind is None and depth_in(space, None):  # even a list of one width means a stack
        kind = "dbn"
    depth = depth_in(space, layers)
    model = make_model(kind, depth, classifier=needs_classifier(objective), code=code)
    model.set_params(device=device)
    if algorithm is None:
        return model
    if any(name.endswith("algorithm") for name in space):
        raise InputError("The space sets the algorithm, and so does --algorithm. Leave out one.")
    return model.set_params(algorithm=algorithm)
