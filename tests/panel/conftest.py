import pytest

from tests.panel.client import new_kernel


@pytest.fixture(scope="module")
def kernel(tmp_path_factory):
    with new_kernel(tmp_path_factory.mktemp("ipython")) as client:
        yield client
