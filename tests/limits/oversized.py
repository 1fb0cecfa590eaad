"""Small inputs that stand for gigabytes. As a program, gives each to Upriver under a memory cap."""

import gzip
import io
import json
import re
import resource
import sys
import zipfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import upriver
from fuzz import seeds
from fuzz.decoders import as_parcel, as_workbook
from upriver import hazards
from upriver.features.hazards.analysis import templating
from upriver.features.hazards.analysis.flood import read_flood
from upriver.features.relay import protocol as relay
from upriver.model.errors import UpriverError
from upriver.service.settings import Settings

ROOM = 768 * 2**20
TIME = b"2024-01-01T00:00:00Z"


def numbered(pattern, count):
    return b"".join(pattern % n for n in range(count))


def gzipped(start, part, mebibytes):
    return gzip.compress(start) + gzip.compress(part * (2**20 // len(part))) * mebibytes


def zipped(workbook):
    with (
        zipfile.ZipFile(io.BytesIO(workbook)) as old,
        zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as new,
    ):
        for name in old.namelist():
            new.writestr(name, old.read(name))
    return file.getvalue()


def sheet(rows):
    return zipped(as_workbook(seeds.SHEET + rows))


def parquet(**columns):
    pq.write_table(pa.table(columns), file := io.BytesIO(), compression="zstd", store_schema=False)
    return file.getvalue()


def repeated_parquet(groups):
    """Only the footer is needed, and it lists one row group many times."""
    about, one = (pq.read_metadata(io.BytesIO(parquet(x=pa.nulls(2**20)))) for _ in range(2))
    for _ in range(groups):
        about.append_row_groups(one)
    about.write_metadata_file(file := io.BytesIO())
    return file.getvalue()


def parquet_of_a_large_group():
    """Its footer says 2 GiB. There a row group's size is a Thrift varint, doubled for its sign."""
    small = parquet(x=[1])
    stated = 2 * pq.read_metadata(io.BytesIO(small)).row_group(0).total_byte_size
    varint = bytes([stated % 128 + 128, stated // 128] if stated >= 128 else [stated])
    before, _, after = small[:-8].rpartition(b"\x16%s\x16\x02" % varint)  # then its one row
    large = before + b"\x16\x80\x80\x80\x80\x10\x16\x02" + after
    footer = int.from_bytes(small[-8:-4], "little") + len(large) - len(small[:-8])
    return large + footer.to_bytes(4, "little") + b"PAR1"


def formula(opening, closing, depth):
    text = opening * depth + b"value" + closing * depth
    return b'[[rule]]\nkind = "formula"\nchannel = "temp"\nexpression = "%s"' % text


def aliases(joint):
    levels = b"".join(b"a%d: &a%d %s\n" % (n + 1, n + 1, joint % (n, n)) for n in range(40))
    return b"a0: &a0 {a: 1}\n%stemp: {qartod: {spike_test: {fail_threshold: *a40}}}" % levels


# How each comes in, what it is, and the words that must be in the refusal.
CASES = {
    "gzip": ("ingest", lambda: gzipped(b"", b"\0", 4000)[: 2**17], "200 times its size"),
    "a wide header": ("ingest", lambda: b"time" + numbered(b",c%d", 20_000) + b"\n%s,1\n" % TIME, "10,000 columns"),
    "a wide header later": ("ingest", lambda: seeds.TABLE + b"time" + numbered(b",c%d", 90_000) + b"\n", "10,000 columns"),
    "channels": ("ingest", lambda: numbered(b"m f%d=1 1714564800000000000\n", 20_000), "10,000 channels"),
    "a wide array": ("ingest", lambda: b"115,2024,60,2350" + b",1" * 100_000 + b"\n", "10,000 columns"),
    "a wide sheet": ("ingest", lambda: sheet(b'<row><c r="XFD1"><v>1</v></c></row>' * 100_000), "10,000 columns"),
    "blank cells": ("ingest", lambda: sheet(b'<row><c r="MAA1"/></row>' * 100_000), "200 times its size"),
    "a far row": ("ingest", lambda: sheet(b'<row r="2000000000"><c/></row>'), "1,048,576 rows"),
    "a packed sheet": ("ingest", lambda: sheet(b"<row>%s</row>" % (b"<c/>" * 5_000_000)), "200 times its size"),
    "Parquet cells": ("ingest", lambda: repeated_parquet(1000), "1,000,000,000 cells"),
    "a Parquet row group": ("ingest", parquet_of_a_large_group, "limit of 1 GiB"),
    "a database's row": ("ingest", lambda: gzipped(seeds.SQL[0], b"1", 65), "a row is longer than the limit of 64 MiB"),
    "Parquet texts": ("ingest", lambda: parquet(x=pa.DictionaryArray.from_arrays(np.zeros(60_000, "i4"), ["a" * 10**6])), "limit of 256 MiB"),
    "Parquet lists": ("ingest", lambda: parquet(x=pa.ListArray.from_arrays([0, 10**5], np.zeros(10**5))), "10,000 columns"),
    "XML tags": ("ingest", lambda: gzipped(b"<Body_xle>", b"<a/>", 50), "5,000,000 tags"),
    "XML channels": ("ingest", lambda: b"<Body_xle>%s<Data>%s</Data></Body_xle>" % (numbered(b"<Ch%d_data_header/>", 5000), b"<Log/>" * 50_000), "100 channels"),
    "JSON objects": ("ingest", lambda: gzipped(b"[", b"{},", 30), "10,000,000 values"),
    "a JSON key": ("ingest", lambda: seeds.JSON_LINES + b'{"%s":[%s1]}\n' % (b"k" * 10**5, b"1," * 10**5), "1,024 characters"),
    "JSON fields": ("ingest", lambda: seeds.JSON_LINES + b'{"a":[%s1]}\n' % (b"1," * 10**5), "10,000 fields"),
    "an uplink's key": ("ingest", lambda: seeds.UPLINKS[1] + seeds.UPLINKS[1].replace(b'"t":1', b'"%s":{%s"a":1}' % (b"k" * 10**5, numbered(b'"%d":1,', 50_000))), "1,024 characters"),
    "a context": ("ingest", lambda: seeds.DELTA + seeds.DELTA.replace(b"vessels.a", b"v" * 10**5), "1,024 characters"),
    "a rule file": ("add_rules", lambda: b"#" * (2**24 + 1), "limit of 16 MiB"),
    "TOML values": ("add_rules", lambda: b"a = [%s]" % (b"[]," * 5_000_000), "2,000,000 values"),
    "a dotted key": ("add_rules", lambda: b"a" + b".a" * 50_000 + b" = 1", "100 levels"),
    "nested settings": ("settings", lambda: b"a = " + b"[" * 10_000, "100 levels"),
    "nested functions": ("add_rules", lambda: formula(b"oxygen_solubility(", b")", 20), "nests more functions"),
    "nested conditions": ("add_rules", lambda: formula(b"(1 if 0 < ", b" < 2 else 0)", 40), "nests more functions"),
    "YAML aliases": ("import_rules", lambda: aliases(b"[*a%d, *a%d]"), "2,000,000 values"),
    "YAML merges": ("import_rules", lambda: aliases(b"{<<: [*a%d, *a%d]}"), "2,000,000 values"),
    "long YAML": ("import_rules", lambda: b"qartod:\n" + b"- 1\n" * 10**6, "limit of 256 KiB"),
    "a parcel": ("parcel", lambda: b"UPR1\xff\xff\xff\xff", "limit of 32 MiB"),
    "a parcel of faults": ("parcel", lambda: as_parcel(b'{"id":"a","series":[%s{}]}\n' % (b"{}," * 10**6)), "malformed"),
    "a packed hazard": ("flood", lambda: gzipped(b"", b" ", 2000), "limit of 256 MiB"),
    "flood values": ("flood", lambda: gzipped(b"[", b"[],", 60), "20,000,000 values"),
    "grid rows": ("grid", lambda: seeds.GRID.replace(b"100 1 5\n", b"11\n" * 20_000_000), "too long"),
    "grid cells": ("grid", lambda: seeds.GRID.replace(b'"2" nlat="2"', b'"99999" nlat="99999"'), "25,000,000 cells"),
    "a template's time": ("template", lambda: b"{{ 9 ** (9 ** 9) }}", "limit of 1 s"),
}  # fmt: skip


def outcome(way, path, workspace):
    match way:
        case "ingest":
            return workspace.ingest(path, "d", timezone="UTC", dry_run=True).files[0].skipped
        case "settings":
            return Settings(path.rename(path.with_name("upriver.toml")).parent)
        case "template":
            templating.MOST_SECONDS = 1
            return hazards.check_template(path.read_text())
        case "add_rules" | "import_rules":
            return getattr(workspace, way)(path)
    readers = {"parcel": relay.unpack, "flood": read_flood, "grid": hazards.convert_earthquake}
    return readers[way](path.read_bytes())


def cap_memory():
    """Above what the libraries have reserved already, which depends on the machine."""
    reserved = int(re.search(r"VmData:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024
    resource.setrlimit(resource.RLIMIT_DATA, (reserved + ROOM, reserved + ROOM))
    with pytest.raises(MemoryError):
        bytes(2 * ROOM)


def main(folder):
    with upriver.init(folder / "workspace") as workspace:
        (path := folder / "first").write_bytes(seeds.PARQUET)
        workspace.ingest(path, "first", timezone="UTC")
        cap_memory()
        for name, (way, make, _) in CASES.items():
            (path := folder / "input").write_bytes(make())
            try:
                said = outcome(way, path, workspace)
            except (UpriverError, MemoryError) as refusal:
                said = refusal
            print(json.dumps([name, str(said)[:500]]), flush=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
