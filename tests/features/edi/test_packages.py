"""Packages, judged by EML's own schemas and by readers other than Upriver's."""

import csv
import hashlib
import subprocess
import tomllib
from pathlib import Path

import pytest
from helpers import at
from lxml import etree
from servers import program

import upriver
from upriver.features.edi.eml_units import STANDARD, eml_unit


@pytest.fixture
def read(schema):
    """The EML and the table's rows, once they are known to be valid and to agree."""

    def checked(built):
        folder = Path(built.folder)
        schema.assertValid(eml := etree.parse(folder / "eml.xml"))
        with (folder / "data.csv").open(encoding="utf_8", newline="") as file:
            header, *rows = csv.reader(file)
        assert header == eml.xpath("//attributeName/text()")
        assert len(rows) == built.rows == int(eml.findtext(".//numberOfRecords"))
        for physical in eml.iter("physical"):
            content = (folder / physical.findtext("objectName")).read_bytes()
            assert physical.findtext("size") == str(len(content))
            assert physical.findtext("authentication") == hashlib.md5(content).hexdigest()
        for attribute, cells in zip(eml.iter("attribute"), zip(*rows, strict=True), strict=True):
            given = set(cells) - set(attribute.xpath("missingValueCode/code/text()"))
            if codes := attribute.xpath(".//codeDefinition/code/text()"):
                assert given <= set(codes)
            elif form := attribute.findtext(".//formatString"):
                assert set(map(len, given)) == {len(form)}
            elif attribute.find(".//numericDomain") is not None:
                [*map(float, given)]
        assert set(eml.xpath("//customUnit/text()")) == set(eml.xpath("//additionalMetadata//@id"))
        return eml, [dict(zip(header, row, strict=True)) for row in rows]

    return checked


def attribute(eml, name):
    return eml.xpath("//attribute[attributeName = $name]", name=name)[0]


def test_the_beaverdam_files_make_a_valid_package(workspace, data, describe, read):
    workspace.ingest(
        sorted((data / "loggers/bvr").glob("[pw]*_2021*")), "lake", timezone="UTC-05:00"
    )
    describe('url = "https://example.org/p/"\nfunding = "A grant"\n')
    eml, rows = read(built := workspace.archive())
    assert len(rows) == 13553
    assert (
        attribute(eml, "wtr_1").findtext("measurementScale/interval/unit/standardUnit") == "celsius"
    )
    assert attribute(eml, "Lvl_psi").findtext(".//ratio/unit/standardUnit") == "poundPerInchSquared"
    assert attribute(eml, "Cond_1").findtext(".//customUnit") == "unspecified"
    assert eml.xpath("//calendarDate/text()") == [rows[0]["time"][:10], rows[-1]["time"][:10]]
    assert eml.findtext(".//online/url") == "https://example.org/p/edi.7.1/data.csv"
    assert [warning.split(" (")[0][:20] for warning in built.warnings] == [
        "no unit",
        "no description",
        "there is no position",
    ]
    subprocess.run([program("sha256sum"), "--check", "SHA256SUMS"], cwd=built.folder, check=True)


def test_the_template_names_what_is_missing_until_it_is_filled_in(lake, cli, schema):
    path = lake.path / "archive.toml"
    assert "exists already" in cli("archive", "init", "lake", code=1).err
    path.unlink()
    assert "no device" in cli("archive", "init", "pond", code=1).err
    cli("archive", "init", "lake")
    blanks = {
        "title": 'title = "',
        "abstract": 'abstract = """',
        "methods": 'methods = """',
        "license": 'license = "',
        "family": 'family = "',
    }
    for key, start in blanks.items():
        assert f"`{key}`" in cli("archive", "build", "--from", "2024-01-01", code=1).err
        path.write_text(path.read_text().replace(start, start + "Text"))
    path.write_text(path.read_text().replace('orcid = "', 'orcid = "0000-0002-1825-0097'))
    assert "the title should have 7 to 20 words" in cli("archive", "build").err
    schema.assertValid(eml := etree.parse(lake.path / "packages/local.1.1/eml.xml"))
    assert eml.findtext(".//contact/userId") == "https://orcid.org/0000-0002-1825-0097"


@pytest.mark.parametrize(
    ("typed", "identifier"),
    [("CC BY 4.0", "CC-BY-4.0"), ("cc0-1.0", "CC0-1.0"), ("CC-BY-NC-4.0", None)],
)
def test_a_licence_is_known_however_it_is_spelt(typed, identifier, lake, describe):
    describe("", ("CC-BY-4.0", typed))
    eml = etree.parse(f"{lake.archive().folder}/eml.xml")
    assert eml.findtext(".//licensed/identifier") == identifier


def test_a_key_added_at_the_end_is_said_to_be_in_the_last_table(lake, describe, cli):
    describe(tables='url = "https://example.org"')
    assert "unknown key 'url' in `creator`" in cli("archive", "build", code=1).err


def test_a_range_and_a_commit_give_the_same_bytes_later(lake, read, tmp_path):
    lake.add_rules(
        [{"kind": "mask", "channel": "temp", "from": at(n), "through": at(n)} for n in (1, 4)]
    )
    first = lake.archive(start=at(1), until=at(3))
    eml, rows = read(first)
    assert [(row["time"], row["temp"], row["temp_flag"]) for row in rows] == [
        (at(1), "NA", "9"),
        (at(2), "12", "2"),
    ]
    assert (eml.findtext(".//westBoundingCoordinate"), first.warnings) == ("-79.800000", [])
    rules = tomllib.loads(Path(first.folder, "rules.toml").read_text())["rule"]
    assert [rule["from"] for rule in rules if rule["kind"] == "mask"] == [at(1)]

    lake.add_rules(
        [
            {"kind": "mask"},
            {"kind": "channel", "unit": "ft"},
            {"kind": "device", "device": "lake", "latitude": 1},
        ]
    )
    again = lake.archive(output=tmp_path, start=at(1), until=at(3), as_of=first.commit)
    assert (
        Path(again.folder, "SHA256SUMS").read_text() == Path(first.folder, "SHA256SUMS").read_text()
    )


def test_a_new_revision_lists_what_changed(lake, describe, write, read):
    lake.archive()
    lake.ingest(write(f"time,temp,ph\n{at(5)},1,7\n2024-01-01T00:06:00.25Z,2,7\n"), "lake")
    lake.add_rules(
        [
            {
                "kind": "mask",
                "channel": "temp",
                "from": at(2),
                "through": at(3),
                "reason": "in air",
            },
            {"kind": "channel", "channel": "level", "unit": "ft"},
        ]
    )
    describe("", ("edi.7.1", "edi.7.10"))
    eml, _ = read(built := lake.archive(start=at(1)))
    lines = Path(built.folder, "changes.txt").read_text().strip().split("\n\n")
    assert lines[:7] == [
        "Changes since edi.7.1:",
        f"2 rows added, from {at(5)} through 2024-01-01T00:06:00.250Z.",
        f"1 row removed, at {at(0)}.",
        "Columns added: ph, ph_flag.",
        f"temp: 2 values changed (2 to NA), from {at(2)} through {at(3)}.",
        f"temp_flag: 2 values changed, from {at(2)} through {at(3)}.",
        "level: the unit was meter and is foot.",
    ]
    assert lines[7].startswith("Rule added:")
    assert "in air" in lines[7]
    assert eml.xpath("//maintenance//para/text()") == lines
    describe("", ("edi.7.1", "edi.7.11"))
    assert (
        lake.archive(start=at(1)).changes
        == "Changes since edi.7.10:\n\nNone in the table or the rules."
    )


def test_a_long_edit_is_abridged_among_the_changes(lake, describe):
    lake.archive()
    lake.add_rules(
        {
            "kind": "edit",
            "device": "lake",
            "channel": "temp",
            "at": [*map(at, range(50))],
            "value": 1,
        }
    )
    describe("", ("edi.7.1", "edi.7.2"))
    changes = Path(lake.archive().folder, "changes.txt").read_text()
    assert f'["{at(0)}", "48 more", "{at(49)}"]' in changes


def test_a_release_is_not_overwritten_by_accident(lake, describe):
    folder = Path(lake.archive().folder)
    with pytest.raises(upriver.InputError, match="raise the revision"):
        lake.archive()
    with pytest.raises(upriver.InputError, match="no values in that range"):
        lake.archive(start=at(9), replace=True)
    assert [path.name for path in folder.parent.iterdir()] == ["edi.7.1"]
    assert lake.archive(start=at(1), replace=True).rows == 4
    (folder / "notes.txt").touch()
    with pytest.raises(upriver.InputError, match="no part of a package"):
        lake.archive(replace=True)
    (folder / "data.csv").write_text("time\n")
    describe("", ("edi.7.1", "edi.7.2"))
    with pytest.raises(upriver.InputError, match=r"data\.csv: it has changed"):
        lake.archive()


def test_a_sites_own_codes_must_be_explained(lake, describe, read):
    lake.add_rules({"kind": "mask", "channel": "temp", "through": at(0), "code": "1"})
    lake.add_rules({"kind": "flag", "channel": "temp", "from": at(4), "flag": 4})
    describe(tables='[codes]\n4 = "Fouling"')
    with pytest.raises(upriver.InputError, match="does not say what 1 means"):
        lake.archive()
    describe('channels = "temp"', tables='[codes]\n1 = "Maintenance"')
    eml, rows = read(lake.archive())
    assert [row["temp_flag"] + row["temp_code"] for row in rows] == ["91", "20", "20", "20", "40"]
    assert "Maintenance" in eml.xpath("//codeDefinition/definition/text()")


def test_text_stays_text_and_disputed_readings_take_a_row_each(workspace, write, describe, read):
    workspace.ingest(
        write(f'time,"=a,<b>",note,^c$\n,µS/cm,,NTU\n{at(0)},1,=1+1,3\n{at(1)},2,"x, ""y""",3\n'),
        "lake",
    )
    workspace.ingest(write(f'time,"=a,<b>"\n{at(1)},5\n'), "lake")
    describe("", ("A thermistor.", "</para> & \\u0007"), tables="[codes]")
    eml, rows = read(workspace.archive())
    assert [(row["'=a,<b>"], row["note"]) for row in rows] == [
        ("1", "'=1+1"),
        ("2", 'x, "y"'),
        ("5", "NA"),
    ]
    assert eml.findtext(".//methodStep//para").startswith("</para> &")
    assert eml.xpath("//customUnit/text()") == ["microsiemensPerCentimeter", "NTU"]
    describe("", ("edi.7.1", "edi.7.2"), ("A thermistor.", "Other"), tables="[codes]")
    assert "None in the table" in workspace.archive().changes


def test_files_that_gave_no_rows_are_warned_of(lake, write):
    with pytest.raises(upriver.InputError, match="zone"):
        lake.ingest(write("time,temp\n2024-01-02 00:00,1\n"), "lake")
    [warning] = lake.archive().warnings
    assert warning.startswith("1 file of lake could not be decoded")


def test_a_channel_that_stays_in_two_units_is_refused(lake, write):
    lake.ingest(write(f"time,temp\n,degF\n{at(9)},68\n"), "lake")
    lake.add_rules({"kind": "channel", "channel": "temp", "convert": False})
    with pytest.raises(upriver.InputError, match="several units"):
        lake.archive()


def test_standard_units_are_on_the_closed_list(data):
    listed = etree.parse(data / "loggers/eml-2.2.0/eml-unitTypeDefinitions.xsd").xpath("//@value")
    assert {text: eml_unit(text).name for text in STANDARD} == STANDARD
    assert set(STANDARD.values()) <= set(listed)
    assert [
        eml_unit(text).name for text in ("Deg C", "C", "mb", "W/m²", "µg/l", "pH", "% sat")
    ] == [
        "celsius",
        "celsius",
        "millibar",
        "wattPerMeterSquared",
        "microgramPerLiter",
        "pH",
        "percent",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("edi.7.1", "../7.1", "SCOPE.NUMBER.REVISION"),
        ('"lake"', '"Lake"', "no device 'Lake'"),
        ("title", "titel", "the nearest is 'title'"),
        ('"lake"', '"lake"\nchannels = ["tmp"]', "the nearest is 'temp'"),
        ('"lake"', '"lake"\nurl = "https://me:pw@example.org"', "without a password"),
        ('group"', 'group"\norcid = "0000-0002-1825-0098"', "a digit mistyped"),
        ('"lake"', "lake", "not valid TOML"),
    ],
)
def test_mistakes_in_the_description_are_named(old, new, message, lake, describe, cli):
    describe("", (old, new))
    assert message in cli("archive", "build", "--from", "2024-01-01", code=1).err
