"""How a search went: its races, what mattered, how the winner was checked, and what is left."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from boltztune.reports import plots
from boltztune.reports.blocks import Block, Gallery, Key, Picture, Table
from boltztune.reports.importance import LEAST_EXPLAINED, importance
from boltztune.reports.wording import listing, percent, plural
from boltztune.results.records import Trial

_MOST_CURVES, _MOST_NAMED = 200, 8
_FEWEST_TO_JUDGE, _WORTH_MORE_TRIALS, _WORTH_MORE_SIZE = 10, 0.005, 0.01
_LARGER = {"length": "the epochs", "width": "the hidden units", "sweeps": "the Gibbs steps"}
_LOOKS = {
    "stopped": Key("stopped early", plots.GREY),
    "done": Key("completed", plots.BLUE),
    "winner": Key("winner", plots.ORANGE),
}


def trial_curves(
    trials: Sequence[Trial], winner: Trial | None, measure: str, sign: int
) -> Iterator[Block]:
    raced = [trial for trial in trials if trial.curve]
    n_stopped = sum(trial.status == "stopped" for trial in raced)
    shown = [x for x in raced[:: len(raced) // _MOST_CURVES + 1] if x is not winner]
    curves: dict[Key, list[Any]] = {look: [] for look in _LOOKS.values()}
    for trial in [*shown, *([winner] if winner and winner.curve else [])]:
        if points := [point for point in trial.curve if point[1] is not None]:
            curves[_LOOKS["winner" if trial is winner else trial.status]].append(points)
    if any(curves.values()):
        yield Gallery(
            "Learning curves of the trials",
            [Picture(f"Validation {measure}", plots.races(curves, sign))],
            f"A trial is scored at each rung, and goes on only if it is among the best. "
            f"{n_stopped:,} of {plural(len(trials), 'trial')} stopped early.",
            [look for look, lines in curves.items() if lines],
        )


def what_mattered(trials: Sequence[Trial], sign: int) -> Iterator[Block]:
    found = importance(trials, sign)
    if found is None:
        return
    if found.explained < LEAST_EXPLAINED:
        text = "These trials do not show it: their hyperparameters hardly predict their order."
        yield Table("Which hyperparameters mattered", ["Answer"], [[text]])
        return
    named = [item for item in found.lost_without.items() if item[1] >= 0.02][:_MOST_NAMED]
    yield Table(
        "Which hyperparameters mattered",
        ["Name", "Lost without it"],
        [[name, f"{share:.0%}"] for name, share in named] or [["none on its own", ""]],
        f"The hyperparameters predict {found.explained:.0%} of the variance in the rank of a trial "
        "that the fit has not seen. Each figure is what that falls by without one of them. "
        "It holds for the values that were tried, and does not see effects that need two at once.",
    )


def account(trials: Sequence[Trial], course: Mapping[str, Any], objective: str, sign: int) -> Table:
    """``course`` is the exhibit of that name, or empty for a search that has none."""
    entries = []
    if grown := _sizes(course.get("grown") or {}):
        text = f"The first guess grew to at most {grown} before other values were tried."
        entries.append(("Which size?", text))
    if course.get("is_hurried"):
        entries.append(("Which values?", "The first guess. There was no time to try others."))
    if duel := course.get("duel"):
        entries.append(("Luck or gain?", _duel(duel)))
    elif course.get("guess") and len(trials) > 1:
        entries.append(("Luck or gain?", "No other values beat the first guess."))
    steps = [_stretch(step) for step in course.get("stretches", ())]
    if leap := course.get("leap"):
        steps.append(_leap(leap))
    if steps:
        entries.append(("Larger still?", " ".join(steps)))
    entries.append(("Would more time help?", outlook(trials, course, objective, sign)))
    return Table("How it went", ["Question", "Answer"], entries, n_labels=2)


def outlook(trials: Sequence[Trial], course: Mapping[str, Any], objective: str, sign: int) -> str:
    steps = course.get("stretches") or [{}]
    if course.get("ended_early"):
        return "No. The search ended early, as neither other values nor a larger size gained more."
    if course.get("is_hurried"):
        return "Probably: the time was enough for one whole training at most."
    if steps[-1].get("is_kept") and steps[-1]["gain"] >= _WORTH_MORE_SIZE:
        return f"Probably: the last step in size still gained {percent(steps[-1]['gain'])}."
    if (course.get("leap") or {}).get("is_kept"):
        return "Perhaps: the final model is as large as the time allowed."
    advice = "" if course.get("grown") else " A timeout alone lets auto try larger models too."
    trials = [trial for trial in trials if trial.layer == trials[-1].layer]
    earlier, best = (
        min((sign * x.score for x in part if x.status == "done"), default=None)
        for part in (trials[: len(trials) // 2], trials)
    )
    if len(trials) < _FEWEST_TO_JUDGE or earlier is None or best is None:
        return f"There are too few trials to tell.{advice}"
    left_to_gain = 1 + earlier if objective == "accuracy" else abs(earlier)
    gain = (earlier - best) / (left_to_gain or 1)
    if (duel := course.get("duel")) and not duel["challenger_wins"]:
        return f"More trials are unlikely to: the best one did not hold up.{advice}"
    if gain < _WORTH_MORE_TRIALS:
        return f"More trials are unlikely to: the later half gained next to nothing.{advice}"
    return f"Perhaps: the later half of the trials gained {percent(gain)}, partly by luck.{advice}"


def _sizes(factors: Mapping[str, float]) -> str:
    grown = [f"{round(x, 1):g} times {_LARGER[name]}" for name, x in factors.items() if x >= 1.05]
    return listing(grown) if grown else ""


def _duel(duel: Mapping[str, Any]) -> str:
    rounds = plural(duel["n_rounds"], "new seed")
    text = f"Trial {duel['challenger']} met the first guess again, with {rounds}"
    text += " and other validation rows." if duel["is_cross_validated"] else "."
    if duel["gain"] is None:
        text += " A training failed."
    else:
        error = "" if duel["stderr"] is None else f" ± {duel['stderr']:.1%}"
        text += f" Its gain was {duel['gain']:.1%}{error}."
    return f"{text} {'It wins' if duel['challenger_wins'] else 'The guess stays'}."


def _leap(leap: Mapping[str, Any]) -> str:
    text = f"The last of the time went into a training with at most {_sizes(leap['factors'])}"
    return f"{text}." if leap["is_kept"] else f"{text}, which did worse and was dropped."


def _stretch(step: Mapping[str, Any]) -> str:
    gain = step["gain"]
    outcome = "failed" if gain is None else f"{'gained' if gain >= 0 else 'lost'} {abs(gain):.1%}"
    fate = "kept" if step["is_kept"] else "dropped"
    return f"A step to at most {_sizes(step['factors'])} {outcome}, and was {fate}."
