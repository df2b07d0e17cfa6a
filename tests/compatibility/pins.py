"""What programs rely on in a release: its signatures, flags and snippets.

To pin a release, run this on its checkout: python -m tests.compatibility.pins DIR
"""

import dataclasses
import inspect
import json
import re
import sys
from pathlib import Path

import typer

import boltztune as bt
from boltztune.cli.app import app

ROOT = Path(__file__).parents[2]
PRIVATE_KEYWORDS = {"cache", "like", "keep_cells"}  # as docs/reference.md says
COMMANDS = typer.main.get_command(app).commands


def parameters_of(function):
    """Return each public parameter's name, kind and default."""
    return [
        [p.name, p.kind.name, "required" if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
        if p.name not in PRIVATE_KEYWORDS
    ]


def documented_callables():
    """Yield the name of each public function, class and method, with the object."""
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    documented = set(re.findall(r"`(\w+)", reference))
    yield "integrations.optuna.Sampler", bt.integrations.optuna.Sampler
    for name in bt.__all__:
        value = getattr(bt, name)
        if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
            continue
        yield name, value
        for method, function in inspect.getmembers(value, inspect.isfunction):
            if method in documented and function.__module__.startswith("boltztune"):
                yield f"{name}.{method}", function


def interface():
    classes = {name: getattr(bt, name) for name in bt.__all__}
    return {
        "names": bt.__all__,
        "signatures": {name: parameters_of(value) for name, value in documented_callables()},
        "fields": {
            name: [field.name for field in dataclasses.fields(value)]
            for name, value in classes.items()
            if dataclasses.is_dataclass(value) and not hasattr(value, "fit")
        },
        "flags": {
            name: {option: p.is_flag for p in command.params for option in p.opts if "-" in option}
            for name, command in COMMANDS.items()
        },
    }


def snippets():
    """Return each page's and example's Python, and its command lines."""
    pinned = {}
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text("utf-8")
        shell = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.S | re.M)).replace("\\\n", "")
        python = "".join(re.findall(r"^```python\n(.*?)^```", text, re.S | re.M))
        commands = re.findall(r"^boltztune (.*)", shell, re.M)
        if python or commands:
            pinned[page.name] = {"python": python.splitlines(), "commands": commands}
    for example in sorted(ROOT.glob("examples/*.py")):
        pinned[example.name] = {"python": example.read_text("utf-8").splitlines(), "commands": []}
    return pinned


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    for part in (interface, snippets):
        (folder / f"{part.__name__}.json").write_text(json.dumps(part()) + "\n")
