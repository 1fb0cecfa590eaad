import gzip

import pytest
from features.hazards.made import geotiff
from web.pages.conftest import browser, site, visit  # noqa: F401


@pytest.fixture(scope="session")
def samples(data):
    return data / "hazards"


@pytest.fixture(scope="session")
def sample_grid(samples):
    def read(name):
        return gzip.decompress((samples / "earthquake" / f"{name}_grid.xml.gz").read_bytes())

    return read


@pytest.fixture
def people(workspace):
    """Sets up ten people in each degree from 99.5 to 103.5 E and from 1.5 N to 1.5 S."""
    path = workspace.path / "people.tif"
    path.write_bytes(geotiff([[10] * 4] * 3, 99.5, 1.5))
    workspace.hazard_setup(population=path)
    return path
