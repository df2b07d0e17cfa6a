"""The parts of the command sample: its given values, and its picture."""

from typing import Any

from boltztune._errors import InputError
from boltztune.cli.job import ModelJob, working
from boltztune.machine.backends import NumpyBackend
from boltztune.models.answers.drawing import Order, draw_units


def parse_given(pairs: list[str], names: list[Any]) -> dict[Any, str]:
    """A name and a value may both hold "=", as in income=<=50K. The columns decide."""
    by_text = {str(name): name for name in names if name is not None}
    given = {}
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"--given {pair} lacks a value. Write COLUMN=VALUE, such as age=40.")
        known = [text for text in by_text if pair.startswith(f"{text}=")]
        text = max(known, key=len) if known else pair.partition("=")[0]
        name = by_text.get(text.strip(), text.strip())
        if name in given:
            raise InputError(f"--given names {name} twice. Give it one value.")
        given[name] = pair[len(text) + 1 :].strip()
    return given


def draw_picture(
    job: ModelJob,
    shape: tuple[int, ...] | None,
    count: int,
    given: dict[Any, str],
    burn_in: int,
    seed: int,
) -> None:
    """A picture shows the units' probabilities, which the user's values would round."""
    with working("Drawing images") as on_progress:
        order = Order(count, burn_in, True, given, on_progress)
        units, _ = draw_units(job.machine.fitted_, order, NumpyBackend(seed))
    job.draw(units, shape)
