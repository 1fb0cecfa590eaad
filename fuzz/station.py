"""The parsers of a station's record and of its settings, each with inputs to start from."""

import gzip
import json
import shutil
import zlib
from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

import upriver
from fuzz.decoders import check_file, check_messages
from fuzz.parsers import as_text, scratch_file
from upriver.api.backups.restoring import list_series, open_series, unpack
from upriver.api.rules import importers
from upriver.features.git.rules.document import RulesDocument
from upriver.features.git.rules.taking import RuleMerge
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import NotFoundError, StoreError
from upriver.model.keys import parse_keys
from upriver.model.progress import silent
from upriver.workspace import Workspace, engine_of

RECORD = b"time,stage,cond\n,ft,uS/cm\n" + b"".join(
    b"2024-01-%02d 10:00,1.%d,%d\n" % (day, day, 480 + day) for day in range(1, 21)
)
VISIT_SHEETS = (
    b"channel,start,end,dirty,clean,reference_before,reference_after,standard_1,reading_1,standard_2,reading_2,form,notes\n"
    b"cond,2024-01-01 09:00,2024-01-01 10:00,,,,,,,,,,new\n"
    b"cond,2024-01-11 10:00,2024-01-11 11:00,480,500,502,504,250,245,1000,970,percent,algae\n",
    b"Creek\nsite;date;Parameter;Time in;Time out;Before cleaning (mS/cm);After cleaning;timezone;sample\n"
    b"creek;13.01.2024;cond;9:30 AM;0945;0,48;0,5;UTC-5;490\n;;stage;;;;;;\ncreek;45306;all;9.30;10.15;;;;\n",
    b"channel,time,value,unit,notes\ncond,2024-01-05 10:05,<0.5,mS/cm,a\nstage,45300.375,1.4,,\n",
)
RATING_SHEETS = (
    b"date,time,zone,Stage (ft),discharge_cfs,quality,sigma,number,control,exclude\n"
    b"2024-01-03,10:15,EST,1.2,3.5,good,0.1,7,clear,\n1/14/2024,,,1.9,12,Poor,,8,ice,yes\n",
    b"name,from,until,stage,discharge,offset\n,,,ft,cfs,\n2,2024-01-01,2024-01-10,0.5,0,0.5\n,,,1,2,\n,,,3,40,0.6\n",
    b"from,until,stage_1,shift_1,stage_2,shift_2,notes\n2024-01-02,,1,-0.02,2,0,weed\n2024-01-09,2024-01-12,1,0.1,,,\n",
)
USGS_RATING = b"""# //STATION TIME_ZONE="EST"
# //RATING SHIFTED="20240110000000 UTC"
# //RATING ID="4.0" TYPE="STGQ" EXPANSION="logarithmic"
# //RATING BREAKPOINT1=2.0 OFFSET1=5.0E-01 OFFSET2=0.6
# //RATING_INDEP PARAMETER="Gage height (ft)"
# //RATING_DEP PARAMETER="Discharge (ft^3/s)"
# //RATING_DATETIME BEGIN=20231201000000 BZONE=-05:00 END=20250101235959 EZONE=EST
# //SHIFT_PREV BEGIN="20240102000000" BZONE="+00:00" END="--------------"
# //SHIFT_PREV STAGE1="1.00" SHIFT1="0.10" STAGE2="---" SHIFT2="---"
INDEP\tSHIFT\tDEP\tSTOR
16N\t16N\t16N\t1S
0.90\t0.10\t2.0\t*
1.40\t0.10\t6.0\t
1.90\t0.10\t11.0\t*
2.90\t0.10\t40.0\t*
"""
USGS_RATINGS = (USGS_RATING, USGS_RATING.replace(b"\tSHIFT", b"").replace(b"\t0.10", b""))
PATTERNS = (
    rb"(?P<time>\S+) level (?P<level>\S+ m).*battery (?<battery>\S+)"
    b"\n2024-05-01T12:00:00Z level 1.5 m, battery 12,5V\n1714564860 level nan m battery low\n",
)
TIME_FORMATS = (
    b"%d.%m.%Y %H:%M\n13.01.2024 23:59\n14.01.2024 24:00",
    b"%a %b %d %y %I:%M:%S.%f %p %z\nSat Jan 13 24 11:59:01.5 PM +01:00",
    b"%Y%j%H%M\n20240602350\n20243660000",
    b"hours since 2000-01-01\n210000.5\n210001",
    b"spreadsheet\n45365.5\n45366",
    b"unix\n1714564800\n1714564860.5",
)

_PART = {"size": len(RECORD), "sha256": sha256(RECORD).hexdigest()}
_COND = {"device": "creek", "channel": "cond", "from": "2024-01-02T00:00:00Z", "until": "2024-01-09T00:00:00Z"}  # fmt: skip
_EDIT = {"path": "edits/a", "name": "a.csv", "collector": "git", "device": "creek"}
RULES_IN_GIT = json.dumps(
    {
        "format": 1,
        "device": "creek",
        "rules": [
            {"keys": {"kind": "mask", **_COND}, "author": "a", "edit": _EDIT, "origin": {"line": 2}},
            {"keys": {"kind": "drift", "offset": 2, **_COND}, "author": "a", "since": 1, "until": 2},
            {"keys": {"kind": "decode", "missing": ["-9"]}, "author": "a", "records": [_PART]},
            {"keys": {"kind": "decode", "collector": "a", "decimal": "."}, "author": "a", "collected": [_PART]},
            {"keys": {"kind": "deployment", "site": "pool", "device": "creek"}, "author": "a"},
        ],
        "approvals": [{"keys": {"kind": "approval", **_COND}, "author": "a", "state": 1, "values": "0"}],
        "arrived": [_PART | {"since": 1}],
    }
).encode()  # fmt: skip

_PIECE = sha256(b"").hexdigest()
MANIFEST = json.dumps(
    {
        **dict.fromkeys(("time", "workspace", "commit_time"), 1714564800 * 10**9),
        "number": 1,
        "version": "0.2.0",
        "commit": 3,
        "sizes": {_PIECE: 20},
        "files": {"store/upriver.db": [_PIECE], "upriver.toml": []},
    }
).encode()


@cache
def _creek() -> Workspace:
    record = scratch_file(RECORD, "creek.csv")
    workspace = upriver.init(record.with_name("creek"), author="fuzz")
    workspace.ingest(record, "creek", timezone="America/New_York")
    workspace.backup(record.with_name("creek copy"))
    return workspace


def sheet(data: bytes) -> int:
    """Counts a sheet's rules. Applying them is slow, so only one sheet in four goes that far."""
    names = ["stage", "cond"]
    context = importers.Context(
        "creek", names, str, lambda _: "America/New_York", lambda _: names, lambda _: 10**9, "stage"
    )
    entries = importers.translate(as_text(data), context)[1]
    bodies = [rule.body() for entry in entries for rule in entry.rules]
    json.dumps(bodies, ensure_ascii=False, allow_nan=False).encode()
    if bodies and (zlib.crc32(data) % 4 == 0 or not _creek.cache_info().currsize):
        with suppress(NotFoundError):
            path = scratch_file(data, "sheet.csv")
            _creek().import_rules(path, "creek", channel="stage", dry_run=True)
    return len(bodies)


def pattern(data: bytes) -> int:
    """The first line is the pattern, and the others are a small sensor's."""
    first, _, lines = data.partition(b"\n")
    settings = parse_keys(FormatSettings, {"pattern": as_text(first)}, "the rule")
    return check_messages("text", settings, lines.split(b"\n")) + check_file(
        "text", settings, lines
    )


def time_format(data: bytes) -> int:
    """The first line is the format, and the others are a table's times."""
    first, *cells = data.split(b"\n")
    keys = {"time_format": as_text(first), "time_column": "when", "separator": "|"}
    table = b"when|x\n" + b"".join(cell + b"|1\n" for cell in cells)
    return check_file("csv", parse_keys(FormatSettings, keys, "the rule"), table)


def rules_in_git(data: bytes) -> int:
    """Each document is merged into a new copy of the workspace."""
    document, copy = RulesDocument.parse(data, "rules.json"), _creek().path.with_name("creek copy")
    with (
        TemporaryDirectory() as folder,
        upriver.open(shutil.copytree(copy, Path(folder, "creek"))) as workspace,
    ):
        with suppress(NotFoundError):
            RuleMerge(engine_of(workspace), document, lambda _: RECORD[:60], ()).run()
        workspace.query("creek")
        return len(workspace.rules())


def manifest(data: bytes) -> int:
    """Lists a backup and unpacks it. Its one piece is no catalog, so it is refused in the end."""
    with TemporaryDirectory() as folder:
        for name, content in (("backups/000001.json.gz", data), (f"pieces/{_PIECE[:2]}/{_PIECE}", b"")):  # fmt: skip
            (path := Path(folder, name)).parent.mkdir(parents=True)
            path.write_bytes(gzip.compress(content))
        series = open_series(folder, {})
        for each in series.manifests():
            with suppress(StoreError, NotFoundError):
                unpack(series, each, Path(folder, "restored"), silent)
        return len(list_series(series))
