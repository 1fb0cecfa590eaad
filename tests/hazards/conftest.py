import gzip

import pytest


@pytest.fixture(scope="session")
def samples(data):
    return data / "hazards"


@pytest.fixture(scope="session")
def sample_grid(samples):
    def read(name):
        return gzip.decompress((samples / "earthquake" / f"{name}_grid.xml.gz").read_bytes())

    return read
