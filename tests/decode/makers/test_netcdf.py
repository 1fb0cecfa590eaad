"""CF's time series, in each of their layouts, and Upriver's own files."""

import io
import os
import warnings
from time import sleep

import numpy as np
import pytest
from helpers import column, moments

from fuzz import makers
from upriver import InputError
from upriver.decode.netcdf import child_process

HOURS = {"units": "hours since 2024-03-14"}


@pytest.fixture
def netcdf(tmp_path):
    """Makes a file's bytes from variables, each as its dimensions, its cells and its attributes."""
    with warnings.catch_warnings(action="ignore"):
        import netCDF4

    def make(**variables):
        with netCDF4.Dataset(tmp_path / "made.nc", "w") as dataset:
            for name, (along, cells, attributes) in variables.items():
                cells = np.asarray(cells)
                for dimension, size in zip(along.split(), cells.shape, strict=True):
                    if dimension not in dataset.dimensions:
                        dataset.createDimension(dimension, size)
                kind = str if cells.dtype.kind == "U" else cells.dtype
                variable = dataset.createVariable(name, kind, along.split())
                variable[...] = cells
                variable.setncatts(attributes)
        return (tmp_path / "made.nc").read_bytes()

    return make


@pytest.mark.parametrize(
    ("units", "count", "time"),
    [
        ("seconds since 1992-10-8 15:15:42.5 -6:00", 17.5, "1992-10-08 21:16:00"),
        ("seconds since 2023-03-01 00:00:00 0:00", 60, "2023-03-01 00:01:00"),
        ("days since 1950-01-01T00:00:00Z", 27101 + 1 / 24 / 6, "2024-03-14 00:10:00"),
        ("hours since 1-1-1 00:00:0.0", 17067072.0, "1948-01-01 00:00:00"),
        ("days since 2024-03-14", np.float32(1 / 3), "2024-03-14 08:00:00"),
    ],
)
def test_times(units, count, time, netcdf, read, workspace):
    read(netcdf(time=("time", [count], {"units": units}), x=("time", [1.0], {})), "netcdf")
    [found] = workspace.query("d", "x")["time"]
    assert found.replace(tzinfo=None).isoformat(" ") == time


def test_packed_values_bounds_and_flags(netcdf, read, workspace, series):
    packed = {"scale_factor": np.float32(0.1), "missing_value": np.int16(-1), "units": "mm"}
    meanings = {
        "flag_values": [1, 3, 4, 8],
        "flag_meanings": "good_data probably_bad bad_data interpolated_value",
    }
    content = netcdf(
        time=("time", [23, 24, 25, 26], HOURS | {"bounds": "edges"}),
        edges=("time two", [[22, 23], [23, 24], [24, 25], [25, 26]], {}),
        rain=(
            "time",
            np.int16([123, 7, -1, 9]),
            packed | {"cell_methods": "time: sum", "ancillary_variables": "q"},
        ),
        q=("time", [1, 8, 1, 4], meanings),
        temp=("time", np.float32([12.3, 1, 2, 3]), {}),
        qc_temp=(
            "time",
            [0, 1, 2, 3],
            {"bit_1_assessment": "Indeterminate", "bit_2_assessment": "Bad"},
        ),
    )
    read(content, "netcdf")
    assert {*workspace.series()["channel"]} == {"rain", "temp"}
    assert column(workspace, "d", "rain") == [12.3, 0.7, None, 0.9]
    assert column(workspace, "d", "rain", "flag") == [1, 2, 9, 4]
    assert column(workspace, "d", "rain", "qualifiers")[1] == "estimated"
    assert column(workspace, "d", "rain", every="1d")[0] == 13
    assert column(workspace, "d", "temp")[0] == 12.3
    assert column(workspace, "d", "temp", "flag") == [2, 3, 4, 4]
    assert (series("rain")["unit"], series("rain")["kind"]) == ("mm", "total")


def test_depths_become_channels_and_grids_are_reported(netcdf, read, workspace):
    content = netcdf(
        time=("time", [0, 1], HOURS),
        depth=("depth", np.float32([0.1, 5]), {}),
        temp=("depth time lat", [[[1], [2]], [[3], [4]]], {}),
        field=("time depth y", np.zeros((2, 2, 2)), {}),
    )
    [skipped] = read(content, "netcdf").skipped
    assert "field" in skipped.cause
    assert [column(workspace, "d", name) for name in ("temp_0.1", "temp_5")] == [[1, 2], [3, 4]]


LAYOUTS = {
    "orthogonal": {"time": ("time", [0, 1], HOURS), "x": ("station time", [[1, 2], [3, 4]], {})},
    "padded": {"time": ("station obs", [[0, 1, np.nan]] * 2, HOURS), "x": ("station obs", [[1, 2, np.nan], [3, 4, np.nan]], {})},
    "contiguous": {"time": ("obs", [0, 1, 0, 1], HOURS), "x": ("obs", [1, 2, 3, 4], {}), "n": ("station", [2, 2], {"sample_dimension": "obs"})},
    "by row": {"time": ("obs", [0, 0, 1, 1], HOURS), "x": ("obs", [1, 3, 2, 4], {}), "name": ("obs", [*"abab"], {"cf_role": "timeseries_id"})},
    "indexed": {"time": ("obs", [0, 0, 1, 1], HOURS), "x": ("obs", [1, 3, 2, 4], {}), "i": ("obs", [0, 1, 0, 1], {"instance_dimension": "station"})},
}  # fmt: skip


@pytest.mark.parametrize("layout", LAYOUTS)
def test_several_stations_are_asked_about_and_kept_apart(layout, netcdf, read, workspace):
    content = netcdf(
        **{"name": ("station", ["a", "b"], {"cf_role": "timeseries_id"})} | LAYOUTS[layout]
    )
    with pytest.raises(InputError, match="several devices") as asked:
        read(content, "netcdf")
    assert not read(content, "netcdf", device_column=asked.value.details.choices[0]).skipped
    assert [column(workspace, device, "x") for device in "ab"] == [[1, 2], [3, 4]]
    assert moments(workspace.query("b", "x")) == ["2024-03-14 00:00:00", "2024-03-14 01:00:00"]


def test_its_own_export_reads_back(workspace, write, tmp_path):
    rows = [
        "00:00:00.000000001Z,1.5,,on",
        "00:01:00Z,<0.1,,off",
        "00:02:00Z,3,bad,on",
        "00:03:00Z,NAN,,on",
    ]
    text = "time,Temp (°C),quality,pump\n" + "".join(f"2024-03-14T{row}\n" for row in rows)
    workspace.ingest(write(text), "a")
    workspace.ingest(write("time,Temp (°C)\n2024-03-14T00:01:00Z,7\n", "other.csv"), "a")
    workspace.export("a", output=tmp_path / "a.nc")
    workspace.ingest(tmp_path / "a.nc", "b")
    for channel in ("Temp (°C)", "pump"):
        first, again = (workspace.query(device, channel) for device in "ab")
        assert again.select("time", "value", "flag").equals(first.select("time", "value", "flag"))
    assert column(workspace, "b", "pump", "text") == ["on", "off", "on", "on"]
    assert "<" in column(workspace, "b", "Temp (°C)", "qualifiers")[1]
    assert workspace.series("b").filter(channel="Temp (°C)")["unit"].to_list() == ["°C"]


def test_what_cannot_be_read_says_why(netcdf, workspace, write):
    level = {"x": ("time", [1.0], {})}
    cases = [
        (netcdf(time=("time", [0], HOURS | {"calendar": "360_day"}), **level), "model's calendar"),
        (
            netcdf(time=("time", [0], {"units": "months since 2000-01-01"}), **level),
            "cannot read the units",
        ),
        (netcdf(**level), "no time variable"),
        (netcdf(**level)[:500], "damaged or cut short"),
        (makers.NETCDF[:-8], "damaged or cut short"),
        (makers.NETCDF.replace(b"time\0\0\0\2", b"time\1\0\0\2"), "limit|damaged"),
    ]
    for number, (content, cause) in enumerate(cases):
        with pytest.raises(InputError, match=cause):
            workspace.ingest(write(content), f"d{number}")


@pytest.mark.parametrize("kind", ["storage", "link", "virtual", "chunk", "wide cells"])
def test_other_files_are_not_read_and_sizes_are_measured_first(kind, workspace, write):
    import h5py

    other = str(write("private!", "other.txt"))
    with h5py.File(content := io.BytesIO(), "w") as file:
        file["time"] = np.arange(8)
        file["time"].attrs.update(HOURS)
        if kind == "storage":
            file.create_dataset("x", (8,), "u1", external=[(other, 0, 8)])
        elif kind == "link":
            file["x"] = h5py.ExternalLink(other, "x")
        elif kind == "virtual":
            layout = h5py.VirtualLayout((8,), "u1")
            layout[:] = h5py.VirtualSource(other, "x", (8,))
            file.create_virtual_dataset("x", layout)
        elif kind == "chunk":
            file.create_dataset("x", (8,), "f8", maxshape=(None,), chunks=(2**26,))
        else:
            file.create_dataset("x", (8,), f"S{2**27}")
    cause = "limit" if kind in ("chunk", "wide cells") else "from other files"
    with pytest.raises(InputError, match=cause):
        workspace.ingest(write(content.getvalue()), "d")


def test_a_crash_or_a_hang_costs_only_its_file(read, monkeypatch):
    with pytest.raises(InputError, match="crashed or hung"):
        child_process.call_in_child(os._exit, 139)
    with monkeypatch.context() as patch, pytest.raises(InputError, match="crashed or hung"):
        patch.setattr(child_process, "LONGEST_CALL", 0.1)
        child_process.call_in_child(sleep, 600)
    assert read(makers.NETCDF, "netcdf").readings
