import pytest


@pytest.fixture
def faults(data):
    return data / "faults" / "values"


@pytest.fixture
def toa5(write):
    """Writes a TOA5 file of hourly rows from {"name|unit|processing": values}."""

    def write_file(name, first_hour, columns, station="S", serial="1"):
        headings = [(key + "||").split("|")[:3] for key in columns]
        lines = [["TOA5", station, "CR1000", serial, "x", "CPU:a.CR1", "1", "T"]]
        lines += zip(("TIMESTAMP", "TS", ""), *headings, strict=True)
        text = "".join(",".join(f'"{cell}"' for cell in line) + "\n" for line in lines)
        for hour, row in enumerate(zip(*columns.values(), strict=True), first_hour):
            time = f'"2024-06-{1 + hour // 24:02} {hour % 24:02}:00:00"'
            text += ",".join([time, *map(str, row)]) + "\n"
        return write(text, name)

    return write_file
