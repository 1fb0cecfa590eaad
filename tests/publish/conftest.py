import pytest
from publishing import Archive, Iceberg, Postgres, small_parts  # noqa: F401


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


@pytest.fixture(params=[pytest.param("database", marks=pytest.mark.server), "archive", "iceberg"])
def destination(request):
    return request.getfixturevalue(request.param)
