import pytest
from engine.scaling.support import Dask, give_storage


@pytest.fixture(scope="session")
def dask(tmp_path_factory, s3_server):
    """A scheduler and two workers, which have the S3 keys in their environment."""
    cluster = Dask(tmp_path_factory.mktemp("dask"))
    try:
        cluster.add_worker()
        cluster.add_worker()
        yield cluster
    finally:
        cluster.close()


@pytest.fixture
def shared(workspace, tmp_path):
    """A folder as the workspace's storage."""
    give_storage(workspace, 'url = "../shared"')
    return tmp_path / "shared"
