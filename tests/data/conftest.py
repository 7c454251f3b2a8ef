from pathlib import Path

import astropy
import pytest

from arrayviz.arrays import flat_files, stored, tables
from arrayviz.arrays.adapters import fits


@pytest.fixture
def as_if_large(monkeypatch):
    """Scales the limits down, so that a few kilobytes are read as gigabytes are."""
    for module in (stored, tables):
        monkeypatch.setattr(module, "BOX_BYTES", 2048)
    monkeypatch.setattr(stored, "_NEARBY_BYTES", 256)
    monkeypatch.setattr(flat_files, "_SLACK_BYTES", 64)
    monkeypatch.setattr(fits, "_MOST_EAGER_BYTES", 0)


@pytest.fixture(scope="session")
def real_fits():
    """By name, the FITS files in astropy's wheel."""
    return {path.name: path for path in Path(astropy.__file__).parent.rglob("*.fits")}
