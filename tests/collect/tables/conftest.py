import pytest
from tables import SqliteFile

from upriver.collect.tables import mirror


@pytest.fixture
def sqlite(tmp_path):
    return SqliteFile(tmp_path / "station.db")


@pytest.fixture(params=["sqlite", "mariadb", "postgres"])
def database(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def tiny_pages(monkeypatch):
    """A few dozen rows then make several pages, statements and records."""
    monkeypatch.setattr(mirror, "PAGE_ROWS", 3)
    monkeypatch.setattr(mirror, "CHUNK_CELLS", 60)
    monkeypatch.setattr(mirror, "RECORD_BYTES", 150)
