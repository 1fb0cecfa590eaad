"""What kind of value a channel has, and from what evidence."""

import json
import math

import pytest
from helpers import column

from upriver.decode.netcdf.library import attribute, opened
from upriver.features.marine.decode.paths import traits_of
from upriver.features.weather.awsx import Awsx
from upriver.features.weather.uploads.formats import Ecowitt
from upriver.features.weather.weewx.format import Weewx
from upriver.model.meaning import Evidence, Meaning
from upriver.model.names import traits_of_name, traits_of_unit
from upriver.workspace import engine_of


def settled(workspace, *columns):
    rows = workspace.series().select("channel", *columns).rows()
    return {name: rest[0] if len(rest) == 1 else tuple(rest) for name, *rest in rows}


def add(workspace, kind, channel, **keys):
    workspace.add_rules({"kind": kind, "device": "g", "channel": channel, **keys})


def is_direction(name, unit=None):
    by_name = Meaning().told(traits_of_name(name, unit), Evidence.NAME)
    return by_name.told(traits_of_unit(unit), Evidence.UNIT).is_direction


@pytest.mark.parametrize(
    "name",
    [
        *("DD", "DDVEC", "DW", "Dir80m", "Dir78mS", "dir_80m_avg", "WindDir_D1_WVT", "WS_DU_WVT"),
        *("Windrichtung", "windrichting", "direction_vent", "WD", "wd_10m", "WDIR", "drct", "MWD"),
        *("environment.wind.angleApparent", "navigation.headingTrue", "Wind Direction (°)", "COG"),
        *("navigation.courseOverGroundTrue", "device1_winddir", "69928_00036", "WindDirAvg"),
        "Vane",
    ],
)
def test_names_of_directions(name):
    assert is_direction(name)
    assert is_direction(name, "Deg") and is_direction(name, "rad")
    assert not is_direction(name, "Deg C") and not is_direction(name, "m/s")


@pytest.mark.parametrize(
    "name",
    [
        *("WindDir_SD1_WVT", "Dir78mSStd", "dir_sigma", "wind_dir_stddev", "AirTemp", "latitude"),
        *("roll", "navigation.magneticDeviation", "steering.rudderAngle", "bearing_temp", "SW_dir"),
        *("wind_dir_flag", "watercourse", "GDD", "dirt", "navigation.course.calcValues.timeToGo"),
    ],
)
def test_names_that_are_not_directions(name):
    assert not is_direction(name) and not is_direction(name, "degrees")


def test_a_total_stamped_at_midnight_counts_on_the_day_that_it_ends(workspace, faults):
    workspace.ingest(faults / "rain.dat", "g", timezone="UTC")
    assert column(workspace, "g", "Rain_Tot", every="1d", agg="sum") == [12, 0]
    assert settled(workspace, "kind", "stamp", "kind_from") == {
        "Rain_Tot": ("total", "end", "format")
    }


def test_the_processing_line_comes_before_the_name(workspace, toa5, cli):
    vector = {f"WS_WVc({n})|m/s|WVc": [1] for n in (1, 2, 3)}
    columns = {"a_Tot|mm|Smp": [1], "b|V|Min": [1], "c|V|Max": [1], "WindDir|Deg|Std": [1]}
    workspace.ingest(toa5("a.dat", 0, columns | vector), "g", timezone="UTC")
    assert settled(workspace, "kind", "stamp", "angle") == {
        "a_Tot": ("sample", "instant", False),
        "b": ("minimum", "end", False),
        "c": ("maximum", "end", False),
        "WindDir": ("mean", "end", False),
        "WS_WVc(1)": ("mean", "end", False),
        "WS_WVc(2)": ("mean", "end", True),
        "WS_WVc(3)": ("mean", "end", False),
    }
    assert "mean at interval end (by format), direction (by format)" in cli("series").out


def test_a_wind_vectors_outputs_have_their_own_units(workspace, toa5):
    columns = {f"A_WVc({n})|m/s|WVc": [10] for n in (1, 2, 3)}
    columns |= {f"B_WVc({n})|Deg|WVc": [10] for n in (1, 2, 3, 4)}
    columns |= {"u|m/s|WVc": [10], "theta|Deg|WVc": [10], "s|Deg|WVc": [10]}
    workspace.ingest(toa5("a.dat", 0, columns), "g", timezone="UTC")
    assert [*settled(workspace, "unit", "angle").values()] == [
        *(("m/s", False), ("Deg", True), ("Deg", False)),
        *((None, False), (None, False), ("Deg", True), ("Deg", False)),
        *(("m/s", False), ("Deg", True), ("Deg", False)),
    ]
    assert column(workspace, "g", "A_*", units="km/h") == [36, 10, 10]


def test_a_derived_direction_without_a_unit_keeps_its_inputs_circle(workspace, toa5):
    workspace.ingest(toa5("a.dat", 0, {"heading|rad": [6.2, 0.1] * 12}), "g", timezone="UTC")
    add(workspace, "formula", "turned", expression="heading + 0.01")
    heading, turned = workspace.query("g", every="1d")["value"]
    assert turned == pytest.approx(heading + 0.01)


def test_a_missing_value_code_among_the_readings_is_never_converted(workspace, toa5):
    for name, hour, unit in (("a.dat", 0, "m"), ("b.dat", 2, "cm")):
        workspace.ingest(toa5(name, hour, {f"x|{unit}": [1, -9999]}), "g", timezone="UTC")
        assert column(workspace, "g", "x", level="decoded", units="mm")[:2] == [1000, -9999]


def test_signal_ks_running_totals_and_signed_angles():
    totals = ("electrical.batteries.0.lifetimeDischarge", "electrical.solar.0.yieldToday")
    assert {traits_of(path).kind for path in totals} == {"counter"}
    assert traits_of("electrical.batteries.0.capacity.dischargeSinceFull") is None  # It falls too.
    assert traits_of("propulsion.port.drive.thrustAngle").is_signed


def test_each_period_has_its_own_kind_and_instrument(workspace, toa5):
    workspace.ingest(toa5("a.dat", 0, {"x|m|Smp": [1, 2]}, serial="11"), "g", timezone="UTC")
    workspace.ingest(toa5("b.dat", 5, {"x|m|Avg": [1, 2]}, serial="22"), "g", timezone="UTC")
    add(workspace, "channel", "x", value_kind="total", **{"from": "2024-06-01T06:00Z"})
    with engine_of(workspace).snapshot() as snapshot:
        found = [
            [(m.kind, m.kind_from, m.instrument) for _, m in then.meanings(channel, "corrected")]
            for then in (snapshot.at(1), snapshot)
            for channel in then.channels("g")
        ]
    first = ("sample", "format", "11")
    assert found == [[first], [first, ("mean", "format", "22"), ("total", "rule", "22")]]


def test_usgs_statistic_codes_start_their_day(workspace, write):
    workspace.ingest(write("time,1_00060_00003,2_00300_00001\n2024-01-01T00:00Z,1,2\n"), "g")
    assert [*settled(workspace, "kind", "stamp", "kind_from").values()] == [
        ("mean", "start", "format"),
        ("maximum", "start", "format"),
    ]


def test_what_the_schemas_of_formats_state():
    assert traits_of("environment.wind.angleApparent").is_signed
    assert traits_of("navigation.headingTrue").is_signed is False
    assert traits_of("navigation.trip.log").kind == "counter"
    assert traits_of("navigation.magneticVariation") is None
    assert [Weewx.traits(n).kind for n in ("rain", "windGust", "outTemp", "dayRain")] == [
        *("total", "maximum", "mean", "counter")
    ]
    assert Ecowitt.traits("dailyrainin").kind == Awsx.traits("rainfall_daily").kind == "counter"


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        ("rain / 25.4", ("total", "end", False)),
        ("sqrt(rain)", ("mean", "end", False)),
        ("2 * peak^1.5", ("maximum", "end", False)),
        ("10 - peak", ("mean", "end", False)),
        ("rain > 0", ("state", "end", False)),
        ("(WindDir - 12) % 360", ("sample", "instant", True)),
        ("radians(WindDir)", ("sample", "instant", True)),
        ("sin(radians(WindDir))", ("sample", "instant", False)),
    ],
)
def test_kinds_pass_through_formulas(workspace, toa5, expression, expected):
    columns = {"rain|mm|Tot": [1, 2], "peak|m|Max": [1, 2], "WindDir|Deg|Smp": [350, 30]}
    workspace.ingest(toa5("a.dat", 1, columns), "g", timezone="UTC")
    add(workspace, "formula", "x", expression=expression)
    add(workspace, "formula", "y", expression="x")
    found = settled(workspace, "kind", "stamp", "angle")
    assert found["x"] == found["y"] == expected
    with engine_of(workspace).snapshot() as snapshot:
        circle = snapshot.meaning(snapshot.channels("g")[-1]).full_circle
    assert circle == (math.tau if expression.startswith("radians") else 360)


def test_a_counter_s_steps_are_totals(workspace, write):
    workspace.ingest(write("time,x\n2024-01-01T00:00Z,1\n2024-01-01T01:00Z,3\n"), "g")
    add(workspace, "channel", "x", value_kind="counter")
    assert settled(workspace, "kind", "stamp") == {"x": ("counter", "instant")}
    add(workspace, "counter", "x", max_per_hour=10)
    assert settled(workspace, "kind", "stamp") == {"x": ("total", "end")}
    add(workspace, "channel", "x", ends_interval=False, angle=True)
    assert settled(workspace, "stamp", "angle", "angle_from") == {"x": ("start", True, "rule")}


@pytest.mark.parametrize("name", ["DD", "DW", "Dir80m", "WindDir_D1_WVT", "Windrichtung"])
def test_directions_under_usual_names_have_circular_means(workspace, write, name):
    workspace.ingest(write(f"time,{name}\n2024-01-01T06:00Z,350\n2024-01-01T18:00Z,30\n"), "g")
    assert column(workspace, "g", name, every="1d") == pytest.approx([10])


def test_a_wind_from_astern_stays_astern(workspace, write):
    def delta(hour, degrees):
        values = [{"path": "environment.wind.angleApparent", "value": math.radians(degrees)}]
        return json.dumps(
            {"updates": [{"timestamp": f"2024-01-01T{hour}:00:00Z", "values": values}]}
        )

    workspace.ingest(write(f"{delta(10, 170)}\n{delta(11, -170)}\n", "log.json"), "g")
    [mean] = workspace.query("g", every="1d")["value"]
    assert abs(mean) == pytest.approx(math.pi)


def test_a_wind_vector_without_a_speed_starts_with_its_direction(workspace, toa5):
    columns = {f"WindDir_WVc({n})|Deg|WVc": [10] for n in (1, 2)}
    workspace.ingest(toa5("a.dat", 0, columns), "g", timezone="UTC")
    assert [*settled(workspace, "unit", "angle").values()] == [("Deg", True), ("Deg", False)]


def test_netcdf_does_not_call_a_loggers_deviation_a_mean(workspace, toa5, tmp_path):
    columns = {"a|m|Avg": [1, 2], "s|m|Std": [1, 2]}
    workspace.ingest(toa5("a.dat", 0, columns), "g", timezone="UTC")
    workspace.export("g", output=tmp_path / "g.nc")
    with opened((tmp_path / "g.nc").read_bytes()) as dataset:
        assert [attribute(dataset[name], "cell_methods") for name in "as"] == ["time: mean", ""]
        assert "the spread of the interval" in attribute(dataset["s"], "comment")
