"""The list of reliances on other libraries' internals names modules and tests that exist."""

from importlib.util import find_spec
from pathlib import Path

import pytest

from arrayviz.jaxprs.reliances import RELIANCES


@pytest.mark.parametrize("reliance", RELIANCES, ids=lambda each: each.where)
def test_the_module_and_its_test_exist(reliance):
    assert find_spec(f"arrayviz.{reliance.where}")
    file, _, function = reliance.test.partition("::")
    assert f"def {function or 'test_'}" in (Path(__file__).parent / file).read_text()
