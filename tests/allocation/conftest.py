import pytest

from cosa_lattice.allocation import listing


@pytest.fixture
def no_listing(monkeypatch):
    monkeypatch.setattr(listing, "MOST_CONFIGURATIONS", 0)
