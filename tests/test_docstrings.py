"""Every public callable has a docstring whose examples run, and real types."""

import doctest
import inspect
import typing

import pytest

import boltztune as bt
from tests.compatibility.pins import documented_callables

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")

# A method that several classes inherit is checked once.
CALLABLES = {value: name for name, value in documented_callables()}
PUBLIC = pytest.mark.parametrize("value", CALLABLES, ids=CALLABLES.values())


def named_parameters(value):
    parameters = inspect.signature(value).parameters.values()
    return {p.name: p.annotation for p in parameters if "VAR" not in p.kind.name}


@PUBLIC
def test_the_docstring_is_there_and_its_examples_run(value, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = inspect.getdoc(value)
    assert text
    example = doctest.DocTestParser().get_doctest(text, {"bt": bt}, CALLABLES[value], None, 0)
    failed, _ = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS).run(example)
    assert failed == 0


@PUBLIC
def test_parameters_have_real_types(value):
    assert [x for x, kind in named_parameters(value).items() if kind in (typing.Any, "Any")] == []
