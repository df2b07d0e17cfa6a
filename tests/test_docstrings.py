"""Every public callable says what it takes and gives, with real types and an example that runs."""

import doctest
import inspect
import typing

import pytest

import boltztune as bt
from tests.compatibility.pins import PRIVATE_KEYWORDS, documented_callables

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")

# A method that several classes inherit is checked once.
CALLABLES = {value: name for name, value in documented_callables()}
PUBLIC = pytest.mark.parametrize("value", CALLABLES, ids=CALLABLES.values())


def named_parameters(value):
    parameters = inspect.signature(value).parameters.values()
    return {p.name: p.annotation for p in parameters if "VAR" not in p.kind.name}


@PUBLIC
def test_the_docstring_is_whole_and_its_example_runs(value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(value)
    parameters = set(named_parameters(value)) - {"self"}
    if inspect.isclass(value):
        assert "Parameters\n---" in text or "Attributes\n---" in text or not parameters
    else:
        assert "Returns\n---" in text
        assert "Parameters\n---" in text or not parameters
        assert [name for name in parameters - PRIVATE_KEYWORDS if name not in text] == []
    example = doctest.DocTestParser().get_doctest(text, {"bt": bt}, CALLABLES[value], None, 0)
    failed, attempted = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert attempted > 0 == failed


@PUBLIC
def test_parameters_have_real_types(value):
    assert [x for x, kind in named_parameters(value).items() if kind in (typing.Any, "Any")] == []
