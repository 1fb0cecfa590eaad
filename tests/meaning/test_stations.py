"""A file from another station than its device's."""

import pytest
from helpers import column, ingest_via

from upriver import InputError
from upriver.api.ingest.delivery import Via


def ingest(workspace, *paths, **options):
    return workspace.ingest(paths, "creek", timezone="UTC", **options)


def test_another_station_is_a_question_with_one_answer(workspace, faults, cli, toa5):
    ingest(workspace, faults / "upper.dat")
    command = ("ingest", faults / "lower.dat", "--device", "creek")
    asked = cli(*command, code=1)
    assert "--station LowerCreek" in asked.out + asked.err
    assert workspace.raw(2) == (faults / "lower.dat").read_bytes()
    cli(*command, code=1)
    cli(*command, "--station", "UpperCreek", code=1)
    assert column(workspace, "creek", "Temp") == [8] * 4

    cli(*command, "--station", "LowerCreek")
    ingest(workspace, toa5("next.dat", 8, {"Temp|degC": [20]}, "LowerCreek", "2222"))
    assert column(workspace, "creek", "Temp") == [8] * 4 + [19] * 4 + [20]


def test_two_stations_in_one_ingest(workspace, faults):
    with pytest.raises(InputError, match="from the station LowerCreek") as refusal:
        ingest(workspace, faults / "upper.dat", faults / "lower.dat")
    assert refusal.value.details.choices == ["LowerCreek"]
    assert column(workspace, "creek", "Temp") == [8] * 4


def test_one_rule_answers_for_all_of_a_collector_s_files(workspace, faults, toa5):
    def collect(path):
        ingest_via(workspace, path, "creek", Via("drop", path.name, f"folder://{path.name}", True))

    workspace.add_rules({"kind": "device", "device": "creek", "timezone": "UTC"})
    collect(faults / "upper.dat")
    for path in (faults / "lower.dat", toa5("b.dat", 8, {"Temp": [20]}, "LowerCreek", "2222")):
        with pytest.raises(InputError, match=r"--station LowerCreek.*decode --collector drop"):
            collect(path)
    workspace.add_rules({"kind": "decode", "collector": "drop", "station": "LowerCreek"})
    assert column(workspace, "creek", "Temp") == [8] * 4 + [19] * 4 + [20]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("UpperCreek", "1111"), ("upper_creek", "2222")),
        (("UpperCreek", "1111"), ("Renamed", "1111")),
        (("1111", "1111"), ("2222", "2222")),
        (("UpperCreek", "1111"), ("CR1000_2222", "2222")),
        (("CR300Series", "1111"), ("UpperCreek", "2222")),
    ],
)
def test_a_replaced_or_renamed_logger_goes_in(workspace, toa5, first, second):
    for hour, station in enumerate((first, second)):
        ingest(workspace, toa5(f"{hour}.dat", hour, {"Temp": [hour]}, *station))
    assert column(workspace, "creek", "Temp") == [0, 1]


def test_an_undone_file_names_no_station(workspace, faults):
    ingest(workspace, faults / "upper.dat")
    workspace.undo(1)
    ingest(workspace, faults / "lower.dat")
    assert column(workspace, "creek", "Temp") == [19] * 4


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_the_station_of_a_file_that_was_saved_again(workspace, faults, write, encoding):
    ingest(workspace, faults / "upper.dat")
    text = (faults / "lower.dat").read_text().replace("LowerCreek", "Überlauf 2").replace('"', "")
    path = write(text.replace(",", ";").replace("\n", "\r\n").encode(encoding), "saved.dat")
    with pytest.raises(InputError, match="from the station Überlauf 2"):
        ingest(workspace, path)
    ingest(workspace, path, station="Überlauf 2")
    assert column(workspace, "creek", "Temp") == [8] * 4 + [19] * 4
