"""`av.show?` is how people learn a function, so each has its arguments and a true example."""

import doctest
import inspect
import re

import astropy.units as u
import jax
import jax.numpy as jnp
import numpy as np
import pytest

import arrayviz as av
from tests.stated import first_missing

FUNCTIONS = [name for name in av.__all__ if not name.endswith("Error")]


class Checker(doctest.OutputChecker):
    def check_output(self, want, got, optionflags):
        return first_missing(want, got) is None


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_argument_is_described(name):
    function = getattr(av, name)
    described = re.findall(r"^    ([*\w, ]+):", inspect.getdoc(function), re.M)
    assert set(inspect.signature(function).parameters) <= set(re.findall(r"\w+", str(described)))


@pytest.mark.parametrize("name", FUNCTIONS)
def test_the_example_gives_what_it_states(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"av": av, "np": np, "jax": jax, "jnp": jnp, "u": u}
    names |= {each: getattr(av, each) for each in av.__all__}
    test = doctest.DocTestParser().get_doctest(inspect.getdoc(names[name]), names, name, None, 0)
    assert any(example.want for example in test.examples)
    assert doctest.DocTestRunner(Checker(), verbose=False).run(test).failed == 0
