"""Numbers and names as a reader expects them."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

from boltztune.studies import functions
from boltztune.studies.statistics import Model

MISSING = "–"
# By objective: what is measured, and what the baseline does.
_OBJECTIVES = {
    "reconstruction": ("reconstruction error", "always answers the mean training row"),
    "imputation": ("imputation error", "fills each column from that column alone"),
    "likelihood": ("log-likelihood", "takes the columns as independent"),
    "pseudo-likelihood": ("log pseudo-likelihood", "takes the columns as independent"),
    "accuracy": ("accuracy", "always answers the most common class"),
    "prediction": ("prediction error", "always answers the label's mean, or the classes' shares"),
}


def measure(objective: str) -> str:
    return _OBJECTIVES[objective][0] if objective in _OBJECTIVES else objective


def quantity(rows: str, objective: str) -> str:
    """A plain function has no rows."""
    return objective if objective == functions.OBJECTIVE else f"{rows} {measure(objective)}"


def reading_aid(objective: str, sign: int) -> str:
    if objective == functions.OBJECTIVE:
        return "Lower is better."
    does = _OBJECTIVES[objective][1] if objective in _OBJECTIVES else "is a trivial model"
    return f"{'Lower' if sign > 0 else 'Higher'} is better. The baseline {does}."


def formatter(values: Iterable[float], digits: int = 4) -> Callable[[float], str]:
    """Return one format for a table, which gives its typical value so many digits."""
    sizes = sorted(abs(value) for value in values if math.isfinite(value) and value)
    power = math.floor(math.log10(sizes[(len(sizes) - 1) // 2])) if sizes else 0

    def show(value: float) -> str:
        if not math.isfinite(value):
            return MISSING
        if power < -5 or abs(value) >= 1e7:
            return f"{value:.{digits - 1}e}"
        return f"{value:.{max(digits - 1 - power, 0)}f}"

    return show


def value_text(value: Any) -> str:
    """Show a number or a hyperparameter on its own."""
    if isinstance(value, float):
        return formatter([value])(value) if abs(value) >= 1e4 else f"{value:.4g}"
    if isinstance(value, list | tuple):
        return ", ".join(map(value_text, value))
    return str(value)


def percent(share: float) -> str:
    return f"{share:.{2 if share < 0.01 else 0 if 0.1 <= share < 0.99 else 1}%}"


def p_text(p_value: float) -> str:
    return "<0.001" if p_value < 0.001 else f"{p_value:.3f}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "es" if noun.endswith("ch") else "s")


def listing(names: Sequence[str]) -> str:
    if len(names) > 5:
        names = [*names[:4], f"{len(names) - 4} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def model_lines(model: Model) -> tuple[str, ...]:
    """Return the kind, then whichever of depth and algorithm say something."""
    if model.kind == "autoencoder":  # its search may leave a layer out
        depth = "1 layer" if model.layers == 1 else f"up to {model.layers} layers"
        return model.kind, depth, *([model.algorithm] if model.algorithm != "searched" else [])
    if model.kind == functions.KIND:
        return ("the function",)
    is_ours = model.kind in ("rbm", "dbn", "dbm")
    depth = plural(model.layers, "layer") if is_ours and model.kind != "rbm" else ""
    algorithm = model.algorithm if is_ours and model.algorithm != "searched" else ""
    return (model.kind.upper() if is_ours else model.kind, *filter(None, (depth, algorithm)))


def model_name(model: Model) -> str:
    kind, *rest = model_lines(model)
    return f"{kind} ({', '.join(rest)})" if rest else kind


def against_baseline(score: float, baseline: float, objective: str, sign: int) -> str:
    """Return the end of a sentence, or nothing where there is no baseline."""
    if not math.isfinite(baseline):
        return ""
    shown = f"the baseline's {formatter([score, baseline])(baseline)}"
    if sign * score >= sign * baseline:
        return f", no better than {shown}"
    if objective in ("reconstruction", "imputation", "prediction"):
        return f", {percent(1 - score / baseline)} below {shown}"
    return f", against {shown}"
