"""Any regular table can be read: each question is settled by the option that it names."""

from datetime import datetime, timedelta
from random import Random

import pytest

import upriver

TIME_FORMATS = [
    "%Y-%m-%d %H:%M:%S", "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%y\t%H:%M", "%y/%m/%d %H:%M",
    "%Y%m%d\t%H%M", "%Y-%j@%H%M", "%d_%b_%Y_%Hh%M", "%H%M/%d%m%Y", "%H:%M:%S", "%m-%d@%H:%M", "seconds",
]  # fmt: skip


class Table:
    """A table of a random regular layout, with the readings in it and the truth about each part."""

    def __init__(self, seed):
        random = Random(seed)
        separator, decimal = random.choice([(",", "."), (";", ","), ("\t", ","), ("\t", "."), ("|", ".")])  # fmt: skip
        time_format = random.choice(TIME_FORMATS)
        start = datetime(2024, random.choice([2, 3, 11]), random.choice([3, 14]), 20)
        time_names = [["Time"], ["Zeitpunkt"], ["when"]][random.randrange(3)]
        time_names = ["Date", "Time"] if "\t" in time_format else time_names
        devices = random.choice([["d"], ["d"], ["north", "south"]])
        if time_format == "%H:%M:%S":  # A second device's rows would be the next day's.
            devices = ["d"]
        is_long, has_code = random.random() < 0.3, random.random() < 0.3
        scale = random.choice([0.25, 0.125])  # The second gives numbers such as 1,125.

        self.readings, rows = set(), []
        for place, device in enumerate(devices):
            for n in range(12):
                time = start + timedelta(hours=n)
                stamp = str(n * 3600) if time_format == "seconds" else time.strftime(time_format)
                lead = [*stamp.split("\t"), *[device] * (len(devices) > 1)]
                values = {"temp": 1 + place + (2 * n + 1) * scale, "flow": 4 + (2 * n + 1) * scale}
                if has_code and n % 3 == 0:
                    values["flow"] = None
                self.readings |= {(device, name, time, value) for name, value in values.items()}
                cells = {k: "-99" if v is None else str(v).replace(".", decimal) for k, v in values.items()}  # fmt: skip
                long = [[*lead, name, cell, name[0].upper()] for name, cell in cells.items()]
                rows += long if is_long else [[*lead, *cells.values()]]

        names = [*time_names, *["Mast"] * (len(devices) > 1)]
        names += ["What", "Amount", "Units"] if is_long else ["temp", "flow"]
        preamble = random.choice(
            [[], ["Lake survey", ""], ["Serial: 12", "Made: 2023-05-01 10:00"]]
        )
        has_header = random.random() < 0.75
        lines = [*preamble, *map(separator.join, [names] * has_header + rows)]
        self.text = random.choice(["\n", "\r\n"]).join([*lines, ""])
        order = "".join(letter for letter in time_format.lower()[:8] if letter in "dmy")
        self.truth = {
            "timezone": "UTC",
            "separator": separator,
            "header_rows": len(preamble) + 1 if has_header else 0,
            "first_row": len(preamble) + 1 + has_header,
            "columns": names,
            "time_column": time_names,
            "time_format": time_format.replace("\t", " "),
            "date_order": order if len(order) == 3 else None,
            "start": start if time_format == "seconds" else start.date(),
            "decimal": decimal,
            "device_column": "Mast" if len(devices) > 1 else None,
            "channel_column": "What" if is_long else None,
            "value_column": "Amount" if is_long else None,
            "missing": "flow=-99",
        }


def stored(workspace):
    frames = (
        workspace.query(device, "temp", "flow") for device in workspace.series()["device"].unique()
    )
    rows = (
        row for frame in frames for row in frame.select("device", "channel", "time", "value").rows()
    )
    return {
        (device, channel, time.replace(tzinfo=None), value) for device, channel, time, value in rows
    }


@pytest.mark.parametrize("seed", range(32))
def test_the_option_that_a_question_names_settles_it(seed, workspace, write):
    table, options = Table(seed), {}
    path = write(table.text)
    while True:
        try:
            workspace.ingest(path, "d", **options)
            break
        except upriver.InputError as question:
            setting = question.details.setting
            assert setting not in options and table.truth.get(setting), (question, table.text)
            options[setting] = table.truth[setting]
    assert stored(workspace) == table.readings, (options, table.text)


@pytest.mark.parametrize("seed", range(40, 48))
def test_a_layout_that_is_given_whole_asks_nothing(seed, workspace, write):
    table = Table(seed)
    workspace.ingest(write(table.text), "d", **table.truth)
    assert stored(workspace) == table.readings, table.text
