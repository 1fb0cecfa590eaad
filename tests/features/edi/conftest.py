import pytest
from helpers import at
from lxml import etree

DESCRIPTION = """
id = "edi.7.1"
device = "lake"
title = "Water temperature and level at the platform of a small reservoir"
abstract = "A logger on a moored platform measured the temperature and the level of the water once a minute, for a test of the package."
methods = "A thermistor.\\n\\nA pressure sensor."
keywords = ["temperature"]
license = "CC-BY-4.0"

[[creator]]
organization = "Reservoir group"
"""


@pytest.fixture(scope="session")
def schema(data):
    class Offline(etree.Resolver):
        def resolve(self, url, _, context):
            return self.resolve_filename(str(folder / url.rpartition("/")[2]), context)

    folder, parser = data / "loggers/eml-2.2.0", etree.XMLParser()
    parser.resolvers.add(Offline())
    return etree.XMLSchema(etree.parse(folder / "eml.xsd", parser))


@pytest.fixture
def describe(workspace):
    """Writes `archive.toml`, with more keys first and with replacements."""

    def write(keys="", *replacements, tables=""):
        text = keys + DESCRIPTION + tables
        for old, new in replacements:
            assert old in text
            text = text.replace(old, new)
        (workspace.path / "archive.toml").write_text(text)

    return write


@pytest.fixture
def lake(workspace, write, describe):
    rows = "".join(f"{at(n)},{10 + n},{n / 2}\n" for n in range(5))
    workspace.ingest(write(f"time,temp,level\n,degC,m\n{rows}"), "lake")
    workspace.add_rules(
        [
            {"kind": "device", "device": "lake", "latitude": 37.3, "longitude": -79.8},
            {"kind": "channel", "device": "lake", "description": "At the platform"},
        ]
    )
    describe()
    return workspace
