"""The manual's `upriver.toml` examples are valid, and there is one for every kind of entry."""

import os
import re
import tomllib

import pytest
import tomli_w
from helpers import ROOT

from upriver.collect.transports import TRANSPORTS, collector_for
from upriver.model import extras
from upriver.model.errors import InputError
from upriver.model.keys import parse_keys
from upriver.publish.destinations import DESTINATIONS, publisher_for
from upriver.service.settings import ServeSettings, Settings

MANUAL = "".join(page.read_text("utf_8") for page in sorted((ROOT / "docs").rglob("*.md")))
BLOCKS = [tomllib.loads(block) for block in re.findall(r"```toml\n(.*?)```", MANUAL, re.S)]
COLLECTORS = [entry for block in BLOCKS for entry in block.get("collect", {}).values()]
PUBLISHERS = [entry for block in BLOCKS for entry in block.get("publish", {}).values()]
EXAMPLES = [
    *((collector_for(entry["url"]), entry) for entry in COLLECTORS),
    *((publisher_for(entry["type"]), entry) for entry in PUBLISHERS),
]
PATHS = {"folder", "git+file"}
EVERY_KIND = {
    *(collector_for(f"{scheme}://") for scheme in TRANSPORTS),
    *map(publisher_for, DESTINATIONS),
}


def test_every_collector_and_publisher_has_a_valid_example():
    for kind, entry in EXAMPLES:
        parse_keys(kind.Settings, entry, "it")
    for block in BLOCKS:
        parse_keys(ServeSettings, block.get("serve", {}), "it")
    assert {kind for kind, _ in EXAMPLES} == EVERY_KIND


@pytest.mark.parametrize("scheme", [*sorted(TRANSPORTS.keys() - PATHS), "unknown"])
@pytest.mark.parametrize(
    "rest", ["me:hunter2@localhost:1", "me:hunter2/x@localhost", "localhost:1?password=hunter2"]
)
def test_a_secret_in_a_url_is_refused_and_not_repeated(scheme, rest, tmp_path):
    wanted = collector_for(f"{scheme if scheme in TRANSPORTS else 'tcp'}://")
    entry = next(entry for kind, entry in EXAMPLES if kind is wanted) | {
        "url": f"{scheme}://{rest}"
    }
    (tmp_path / "upriver.toml").write_text(tomli_w.dumps({"collect": {"it": entry}}))
    with pytest.raises(InputError, match=r"(?i)url|password") as refusal:
        Settings(tmp_path)
    assert "hunter2" not in str(refusal.value)


def test_what_needs_an_extra_names_it(monkeypatch, tmp_path):
    monkeypatch.setattr(extras, "find_spec", lambda _: None)
    monkeypatch.setattr(os, "environ", os.environ | dict.fromkeys(re.findall(r'env = "(\w+)"', MANUAL), "secret-enough"))  # fmt: skip
    needs = {}
    for kind, entry in EXAMPLES:
        try:
            kind(parse_keys(kind.Settings, entry, "it"), tmp_path)
        except extras.MissingExtraError as error:
            needs[entry.get("type") or entry["url"].partition(":")[0]] = str(error).split()[3]
    marine = ["serial", "modbus+tcp", "modbus+rtu", "can", "mqtts", "nng+tcp", "nng", "relay"]
    assert needs.items() >= {(name, "marine") for name in marine}
    assert (needs["ftp"], needs["postgresql"], needs["iceberg"]) == ("loggers", "sql", "cloud")
    assert not needs.keys() & {"tcp", "udp", "https", "folder", "git", "winddb"}
