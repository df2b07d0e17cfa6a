"""How a search went: its pruning, what mattered, how the winner was checked, and what is left."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from boltztune.reports import plots
from boltztune.reports.blocks import Block, Gallery, Key, Picture, TableBlock
from boltztune.reports.search.importance import LEAST_EXPLAINED, importance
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
    judged = [trial for trial in trials if trial.curve]
    n_stopped = sum(trial.status == "stopped" for trial in judged)
    shown = [x for x in judged[:: len(judged) // _MOST_CURVES + 1] if x is not winner]
    curves: dict[Key, list[Any]] = {look: [] for look in _LOOKS.values()}
    for trial in [*shown, *([winner] if winner and winner.curve else [])]:
        if points := [point for point in trial.curve if point[1] is not None]:
            curves[_LOOKS["winner" if trial is winner else trial.status]].append(points)
    if any(curves.values()):
        yield Gallery(
            "Learning curves of the trials",
            [Picture(f"Validation {measure}", plots.learning_curves(curves, sign))],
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
        yield TableBlock("Which hyperparameters mattered", ["Answer"], [[text]])
        return
    named = [item for item in found.lost_without.items() if item[1] >= 0.02][:_MOST_NAMED]
    yield TableBlock(
        "Which hyperparameters mattered",
        ["Name", "Lost without it"],
        [[name, f"{share:.0%}"] for name, share in named] or [["none on its own", ""]],
        f"The hyperparameters predict {found.explained:.0%} of the variance in the rank of a trial "
        "that the fit has not seen. Each figure is what that falls by without one of them. "
        "It holds for the values that were tried, and does not see effects that need two at once.",
    )


def account(
    trials: Sequence[Trial], schedule: Mapping[str, Any], objective: str, sign: int
) -> TableBlock:
    """``schedule`` is the exhibit of that name, or empty for a search that has none."""
    entries = []
    if grown := _sizes(schedule.get("grown") or {}):
        text = f"The first guess grew to at most {grown} before other values were tried."
        entries.append(("Which size?", text))
    if schedule.get("only_guess"):
        entries.append(("Which values?", "The first guess. There was no time to try others."))
    if test := schedule.get("paired_test"):
        entries.append(("Luck or gain?", _paired_test(test)))
    elif schedule.get("guess") and len(trials) > 1:
        entries.append(("Luck or gain?", "No other values beat the first guess."))
    steps = [_step(step) for step in schedule.get("steps", ())]
    if refit := schedule.get("refit"):
        steps.append(_refit(refit))
    if steps:
        entries.append(("Larger still?", " ".join(steps)))
    entries.append(("Would more time help?", outlook(trials, schedule, objective, sign)))
    return TableBlock("How it went", ["Question", "Answer"], entries, n_labels=2)


def outlook(trials: Sequence[Trial], schedule: Mapping[str, Any], objective: str, sign: int) -> str:
    steps = schedule.get("steps") or [{}]
    if schedule.get("ended_early"):
        return "No. The search ended early, as neither other values nor a larger size gained more."
    if schedule.get("only_guess"):
        return "Probably: the time was enough for one whole training at most."
    if steps[-1].get("is_kept") and steps[-1]["gain"] >= _WORTH_MORE_SIZE:
        return f"Probably: the last step in size still gained {percent(steps[-1]['gain'])}."
    if (schedule.get("refit") or {}).get("is_kept"):
        return "Perhaps: the final model is as large as the time allowed."
    advice = "" if schedule.get("grown") else " A timeout alone lets auto try larger models too."
    trials = [trial for trial in trials if trial.layer == trials[-1].layer]
    earlier, best = (
        min((sign * x.score for x in part if x.status == "done"), default=None)
        for part in (trials[: len(trials) // 2], trials)
    )
    if len(trials) < _FEWEST_TO_JUDGE or earlier is None or best is None:
        return f"There are too few trials to tell.{advice}"
    left_to_gain = 1 + earlier if objective == "accuracy" else abs(earlier)
    gain = (earlier - best) / (left_to_gain or 1)
    if (test := schedule.get("paired_test")) and not test["challenger_wins"]:
        return f"More trials are unlikely to: the best one did not hold up.{advice}"
    if gain < _WORTH_MORE_TRIALS:
        return f"More trials are unlikely to: the later half gained next to nothing.{advice}"
    return f"Perhaps: the later half of the trials gained {percent(gain)}, partly by luck.{advice}"


def _sizes(factors: Mapping[str, float]) -> str:
    grown = [f"{round(x, 1):g} times {_LARGER[name]}" for name, x in factors.items() if x >= 1.05]
    return listing(grown) if grown else ""


def _paired_test(test: Mapping[str, Any]) -> str:
    rounds = plural(test["n_rounds"], "new seed")
    text = f"Trial {test['challenger']} met the first guess again, with {rounds}"
    text += " and other validation rows." if test["is_cross_validated"] else "."
    if test["gain"] is None:
        text += " A training failed."
    else:
        error = "" if test["stderr"] is None else f" ± {test['stderr']:.1%}"
        text += f" Its gain was {test['gain']:.1%}{error}."
    return f"{text} {'It wins' if test['challenger_wins'] else 'The guess stays'}."


def _refit(refit: Mapping[str, Any]) -> str:
    text = f"The last of the time went into a training with at most {_sizes(refit['factors'])}"
    return f"{text}." if refit["is_kept"] else f"{text}, which did worse and was dropped."


def _step(step: Mapping[str, Any]) -> str:
    gain = step["gain"]
    outcome = "failed" if gain is None else f"{'gained' if gain >= 0 else 'lost'} {abs(gain):.1%}"
    fate = "kept" if step["is_kept"] else "dropped"
    return f"A step to at most {_sizes(step['factors'])} {outcome}, and was {fate}."
