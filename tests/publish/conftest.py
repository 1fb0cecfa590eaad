import pytest
from publishing import Archive, Iceberg, Postgres


@pytest.fixture
def database(postgres):
    return Postgres(postgres)


@pytest.fixture
def archive(tmp_path):
    return Archive(tmp_path / "archive")


@pytest.fixture
def iceberg(tmp_path):
    return Iceberg(tmp_path / "ice berg")


@pytest.fixture
def archive_on_s3(tmp_path, s3):
    return Archive(tmp_path / "archive", s3)


@pytest.fixture
def iceberg_on_s3(tmp_path, s3):
    return Iceberg(tmp_path / "iceberg", s3)


@pytest.fixture(params=["database", "archive", "iceberg"])
def destination(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def small_parts(monkeypatch):
    """So that every boundary between windows, batches, files and transactions is crossed."""
    sizes = {
        "engine.levels.WINDOW_ROWS": 24,
        "store.store._TAIL_COMMITS": 4,
        "store.history._PACKED": 3,
        "publish.copies.replacements.BATCH_ROWS": 20,
        "publish.postgres.loading.LOADED_AT_ONCE": 30,
        "publish.postgres.loading.COMMITS_AT_ONCE": 5,
        "features.marine.gosk_tables.RECORDS_AT_ONCE": 4,
        "publish.parquet.archiving.TICKS_AT_ONCE": 3,
        "publish.parquet.files.FILE_ROWS": 25,
        "publish.iceberg.loading.LOADED_AT_ONCE": 30,
        "publish.iceberg.loading.COMMITS_AT_ONCE": 5,
        "publish.iceberg.rewriting.FILE_ROWS": 60,
        "publish.iceberg.rewriting.SMALL_FILES": 3,
    }
    for name, size in sizes.items():
        monkeypatch.setattr(f"upriver.{name}", size)
