import pytest

from cosa_lattice.allocation.formulations import enumeration as listing


@pytest.fixture
def no_listing(monkeypatch):
    monkeypatch.setattr(listing, "MOST_CONFIGURATIONS", 0)
