"""The files after one whose header's unit was overruled."""

import shlex

import pytest
from helpers import column, ingest_via

from upriver import InputError
from upriver.api.ingest.delivery import Via

FAHRENHEIT = {"Temp": "degF"}


@pytest.fixture
def file(toa5):
    return lambda n, unit="degC": toa5(f"{n}.dat", n, {f"Temp|{unit}": [50], "Volts|V": [12]})


@pytest.fixture
def overruled(workspace, file):
    workspace.ingest(file(0), "creek", timezone="UTC", units=FAHRENHEIT)
    return workspace


@pytest.mark.parametrize(("answer", "value"), [("degF", 50), ("degC", 122)])
def test_the_next_file_asks_and_later_ones_follow_the_answer(overruled, file, cli, answer, value):
    command = ("ingest", file(1), "--device", "creek")
    for _ in range(2):
        asked = cli(*command, code=1)
        assert "--units Temp=degF or --units Temp=degC" in asked.out + asked.err
    assert column(overruled, "creek", "Temp") == [50]
    cli(*command, "--units", f"Temp={answer}")
    for hour in (2, 3):
        overruled.ingest(file(hour), "creek")
    assert column(overruled, "creek", "Temp") == pytest.approx([50, value, value, value])
    assert overruled.verify(rebuild=True).problems == []


def test_one_command_answers_for_a_collectors_waiting_files(overruled, file, toa5, cli):
    def collect(path):
        ingest_via(overruled, path, "creek", Via("drop", path.name, f"folder://{path.name}", True))

    collect(toa5("other.dat", 9, {"Rain|mm": [1]}))
    for hour in (1, 2):
        with pytest.raises(InputError) as asked:
            collect(file(hour))
    advice = str(asked.value)
    answer = advice.partition("give ")[2].partition(" or ")[0]
    cli(*shlex.split(advice.partition("`upriver ")[2].partition("`")[0]), *shlex.split(answer))
    collect(file(3))
    assert column(overruled, "creek", "Temp") == [50] * 4


def test_what_is_no_question(overruled, file):
    overruled.ingest(file(1), "creek", units=FAHRENHEIT)
    overruled.ingest(file(2), "pond", timezone="UTC")
    overruled.ingest(file(3, "degF"), "creek")  # The header has been put right.
    assert column(overruled, "creek", "Temp") == [50] * 3


def test_an_older_file_that_is_overruled_was_meant_alone(workspace, file):
    workspace.ingest([file(0), file(1)], "creek", timezone="UTC")
    workspace.ingest(file(0), "creek", units=FAHRENHEIT)
    workspace.ingest(file(2), "creek")
    assert column(workspace, "creek", "Temp", units="degC") == pytest.approx([10, 50, 50])


def test_an_undone_file_overrules_nothing(overruled, file):
    overruled.undo(1)
    overruled.ingest(file(1), "creek", timezone="UTC")
    assert column(overruled, "creek", "Temp", units="degC") == [50]


@pytest.mark.parametrize(
    ("head", "row", "key"),
    [("time,Temp (°C)", "50", "Temp (°C)"), ("time,temp_C", "50", "*"), ("time,channel,value,unit", "Temp,50,degC", "Temp")],
)  # fmt: skip
def test_a_unit_in_a_name_or_a_long_table(workspace, write, head, row, key):
    first, second = (write(f"{head}\n2024-01-0{n}T00:00Z,{row}\n", f"{n}.csv") for n in (1, 2))
    workspace.ingest(first, "d", units={key: "degF"})
    with pytest.raises(InputError) as asked:
        workspace.ingest(second, "d")
    assert asked.value.details.code == "overruled_unit"
    workspace.ingest(second, "d", units=asked.value.details.choices[0])
    assert workspace.query("d")["value"].to_list() == [50, 50]


def test_a_folder_that_is_ingested_again_asks_too(overruled, file):
    with pytest.raises(InputError, match="read in degF"):
        overruled.ingest([file(0), file(1)], "creek")
