import pytest

from tests.files.trees import SUFFIXES


@pytest.fixture(params=SUFFIXES)
def path(request, tmp_path):
    return tmp_path / f"data.{request.param}"
