import base64
import math
from math import radians

import pyais
import pytest
from decode.messages.support import close, from_file, live, sample, sentence

from upriver.decode.formats import FORMATS, detect
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError

KNOT = 1852 / 3600
DEPTH = sentence("SDDBT,,f,10.5,M,,F")
SHIP = (
    "!AIVDM,2,1,2,A,53aGE04000010C;7CV0dtDLDiLTD<f222222220`0hN4540Ht3U1DThj1C2C,0*17",
    "!AIVDM,2,2,2,A,Qp888888880,2*07",
)


def gll(time, status="A"):
    return sentence(f"GPGLL,6000.0,N,02330.0,E,{time},{status}")


def zda(time, date):
    return sentence(f"GPZDA,{time},{date},00,00")


def tags(text):
    return sentence(text, "\\") + "\\"


def times_of(lines, channel="environment.depth.belowTransducer", **keys):
    decoded = from_file("nmea0183", "\r\n".join(lines), **keys)
    return [
        time
        for row, time in zip(decoded.rows, decoded.times, strict=True)
        if row.channel == channel
    ]


def test_a_raw_message_of_gosk():
    raw = base64.b64decode("JEdQR0xMLDM3MjMuMjQ3NSxOLDEyMTU4LjM0MTYsVywxNjEyMjkuNDg3LEEsQSo0MQ==")
    decoded = live("nmea0183", [raw])
    assert close(
        decoded.values, {"navigation.position": {"latitude": 37.3874583, "longitude": -121.97236}}
    )
    assert (decoded.times, decoded.rows[0].device, decoded.rows[0].source) == (
        ["2024-05-01T12:00:00Z"],
        "",
        "GP",
    )


@pytest.mark.parametrize(
    ("body", "values"),
    [
        ("HCHDG,359.0,2.0,E,3.0,W", {"magneticDeviation": radians(2), "magneticVariation": radians(-3), "headingMagnetic": radians(1), "headingCompass": radians(359), "headingTrue": radians(358)}),
        ("04HDM,186.5,M", {"headingMagnetic": radians(186.5)}),
        ("HEHDT, 10.0 ,T", {"headingTrue": radians(10)}),
        ("GPVTG,054.7,034.4,005.5,010.8", {"courseOverGroundTrue": radians(54.7), "courseOverGroundMagnetic": radians(34.4), "speedOverGround": 3}),
        ("IIVLW,10,N,2,N", {"navigation.log": 18520, "trip.log": 3704}),
        ("IIMWV,180,T,36,K,A", {"angleTrueWater": math.pi, "speedTrue": 10}),
        ("IIVWR,45,L,10,N,9,M,,K", {"angleApparent": radians(-45), "speedApparent": 10 * KNOT}),
        ("SDDBT,10,f,,M,,F", {"belowTransducer": 3.048}),
        ("SDDBK,,f,2,M,,F", {"belowKeel": 2}),
        ("SDDPT,5,-1.5", {"belowTransducer": 5, "transducerToKeel": 1.5, "belowKeel": 3.5}),
        ("IIMTA,-5,C", {"outside.temperature": 268.15}),
        ("WIMDA,30,I,,B,20,C,10,C,55,,5,C,90,T,80,M,10,N,,M", {"pressure": 101591.67, "outside.temperature": 293.15, "water.temperature": 283.15, "humidity": 0.55, "dewPointTemperature": 278.15, "directionTrue": radians(90), "directionMagnetic": radians(80), "speedOverGround": 10 * KNOT}),
        ("TIROT,-60,A", {"rateOfTurn": radians(-1)}),
        ("IIRSA,10.5,A,,V", {"rudderAngle": radians(10.5)}),
        ("IIRPM,S,2,1800,,A", {"shaft_2.revolutions": 30}),
        ("IIVDR,10,T,,M,2,N", {"current": {"setTrue": radians(10), "drift": 2 * KNOT}}),
        ("GPXTE,A,A,0.5,R,K", {"crossTrackError": -500}),
        ("IIHSC,10,T,12,M", {"target.headingTrue": radians(10), "target.headingMagnetic": radians(12)}),
        ("GNGNS,120000,4500.0,S,17030.0,W,NDA,12,0.9,25.6,11.2,,,S", {"methodQuality": "DGNSS fix", "satellites": 12, "position": {"latitude": -45, "longitude": -170.5}, "horizontalDilution": 0.9, "antennaAltitude": 25.6, "geoidalSeparation": 11.2, "status": "Safe"}),
        ("GPGGA,120000,0000.0,N,00000.0,E,0,00,99.9,0,M,,M,,", {"methodQuality": "no GPS", "satellites": 0}),
        ("IIXDR,A,2,D,PTCH,A,-3,D,ROLL,U,12.6,V,Batt#1,C,50,F,ENV_WATER_T", {"sensors.Batt_1.voltage": 12.6, "water.temperature": 283.15, "attitude": {"roll": radians(-3), "pitch": radians(2)}}),
        ("PNKEP,01,8.3,N,15.5,K", {"targetSpeed": 8.3 * KNOT}),
        ("STALK,00,02,00,2C,01", {"belowTransducer": 9.144}),
        ("STALK,20,01,04,01", {"speedThroughWater": 26 * KNOT}),
        ("STALK,85,56,10,42,16,20,17,00,E8", {"crossTrackError": 2.61 * 1852, "bearingToDestinationMagnetic": radians(230), "distance": 5.13 * 1852}),
        ("PSMDST,R,9C,51,1E,FE", {"headingMagnetic": radians(151), "rudderAngle": radians(-2)}),
        ("CDDSC,12,3380400790,12,06,00,1423108312,2019,,,S,E", {"position": {"latitude": 42 + 31 / 60, "longitude": -83.2}, "notifications.adrift": {"state": "emergency", "method": ["visual", "sound"], "message": "DSC distress alert: adrift"}}),
        ("IIHDT,,T", {}),
    ],
)  # fmt: skip
def test_sentences(body, values):
    """Each expected value is named by the end of its path."""
    decoded = live("nmea0183", [sentence(body)])
    assert not decoded.rejects
    assert len(decoded.rows) == len(values)
    for row, (ending, value) in zip(decoded.rows, values.items(), strict=True):
        assert row.channel.endswith(ending) and close(row.value, value), row


@pytest.mark.parametrize(
    ("line", "depths"),
    [
        ("$SDDBT,,f,10.5,M,,F", 1),
        ("  " + DEPTH + " \r\n", 1),
        ("\0\0\ufeff" + DEPTH, 1),
        (sentence("SDDBT,,f,10.5,M,,F,,3").replace("*0", "*"), 1),
        (DEPTH + DEPTH, 2),
        (DEPTH + "\r\n" + DEPTH + "\r\n", 2),
        ("$GPGLL,6000.0,N,02" + DEPTH, 1),
        ("12:00:01.123 " + DEPTH, 1),
    ],
)
def test_untidy_lines(line, depths):
    assert [row.value for row in live("nmea0183", [line]).rows] == [10.5] * depths


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (DEPTH.replace("10.5", "11.5"), "a wrong checksum"),
        ("\\c:1671533231*00\\" + DEPTH, "a wrong checksum in a tag block"),
        ("$SDDBT,34.2,f,1", "a sentence that is cut short"),
        (sentence("SDDBT,,f,nan,M,,F"), "an unreadable field in DBT"),
        (sentence("GPGLL,6099.0,N,02330.0,E,120000,A"), "an unreadable field in GLL"),
        (gll("120000", "V"), "GLL marked invalid by its sender"),
        (sentence("GPRMC,120000,V,6000.0,N,02330.0,E,0,0,010524,,"), "RMC marked invalid by its sender"),
        (sentence("PGRME,15.0,M"), "PGRME sentences are not decoded"),
        (sentence("AIVDM,1,1,,A,,0", "!"), "an AIS sentence with no payload"),
        (sentence("AIVDM,1,1,,B,13aGua?P00PHfE,0", "!"), "an AIS message that is cut short"),
        (SHIP[1], "an AIS fragment without those before it"),
        (sentence("GPTXT," + "x" * 2000), "a sentence longer than the limit of 1024 bytes"),
        ("hello", "not an NMEA 0183 sentence"),
    ],
)  # fmt: skip
def test_a_bad_line_costs_that_line(line, cause):
    decoded = live("nmea0183", [DEPTH, line, DEPTH])
    assert ([row.position for row in decoded.rows], decoded.rejects) == ([1, 3], {cause: [2]})


def test_a_sentence_nested_in_itself_gives_nothing(data):
    decoded = from_file("nmea0183", sample(data, "nmea0183/gofree-merrimac.log"))
    assert len(decoded.rejects["a sentence that is cut short"]) == 142
    assert "navigation.trip.log" not in decoded.values


@pytest.mark.parametrize(
    ("fields", "group", "values"),
    [
        ({"type": 9, "alt": 300, "speed": 120, "course": 360}, "aircraft", {"navigation.gnss.antennaAltitude": 300, "navigation.speedOverGround": 120 * KNOT, "navigation.courseOverGroundTrue": None}),
        ({"type": 19, "shipname": "TERN", "ship_type": 36, "to_bow": 4, "to_stern": 6}, "vessels", {"name": "TERN", "design.aisShipType": {"id": 36, "name": "Sailing"}, "design.length": {"overall": 10}}),
        ({"type": 21, "name": "NORTH SHOAL WRECK NO", "name_ext": "RTH", "aid_type": 20}, "atons", {"name": "NORTH SHOAL WRECK NORTH", "atonType": {"id": 20, "name": "Cardinal Mark N"}}),
        ({"type": 27, "status": 1, "speed": 63, "course": 90}, "vessels", {"navigation.state": "anchored", "navigation.speedOverGround": None, "navigation.courseOverGroundTrue": radians(90)}),
    ],
)  # fmt: skip
def test_ais_types_that_the_logs_lack(fields, group, values):
    decoded = live(
        "nmea0183",
        pyais.encode_dict(
            fields | {"mmsi": 2442000, "lat": -33.5, "lon": -70.25}, sentence_type="VDM"
        ),
    )
    values = values | {"navigation.position": {"latitude": -33.5, "longitude": -70.25}}
    assert close({path: decoded.values.get(path) for path in values}, values)
    assert {row.device for row in decoded.rows} == {f"{group}.urn:mrn:imo:mmsi:002442000"}


def test_ais_fragments_expire():
    assert live("nmea0183", [SHIP[0], DEPTH, SHIP[1]]).values["name"] == "KOEGELWIECK"
    assert "name" not in live("nmea0183", [SHIP[0], *[DEPTH] * 61, SHIP[1]]).values


def test_a_group_of_lines_shares_its_time():
    decoded = live(
        "nmea0183", [tags("g:1-2-77,s:pier,c:1671533231") + SHIP[0], tags("g:2-2-77") + SHIP[1]]
    )
    assert set(decoded.times) == {"2022-12-20T10:47:11Z"}
    assert {row.device for row in decoded.rows} == {"vessels.urn:mrn:imo:mmsi:244700416"}


def test_an_undated_log_needs_its_first_day():
    lines = [
        DEPTH,
        gll("235959"),
        DEPTH,
        gll("000001"),
        DEPTH,
        gll("235959.5"),
        gll("000002"),
        DEPTH,
    ]
    with pytest.raises(InputError, match="`start`"):
        times_of(lines)
    assert times_of(lines, start_date="2020-02-28") == ["2020-02-28T23:59:59Z"] * 2 + [
        "2020-02-29T00:00:01Z",
        "2020-02-29T00:00:02Z",
    ]


def test_a_later_date_dates_the_lines_before_it():
    lines = [DEPTH, gll("235958"), DEPTH, zda("000003", "01,01,2021"), DEPTH]
    expected = ["2020-12-31T23:59:58Z"] * 2 + ["2021-01-01T00:00:03Z"]
    assert times_of(lines) == times_of(lines, start_date="1999-01-01") == expected


def test_a_receiver_without_a_fix_cannot_set_the_clock():
    void = [sentence(f"GPRMC,{time},V,,,,,,,060180,,") for time in ("000012", "100005")]
    lines = [void[0], DEPTH, zda("100000", "02,03,2021"), void[0], DEPTH, void[1], DEPTH]
    assert times_of(lines) == ["2021-03-02T10:00:00Z"] * 2 + ["2021-03-02T10:00:05Z"]


@pytest.mark.parametrize(
    "line",
    [
        tags("s:pier,c:1671533231500") + DEPTH,
        "1671533231500;N;" + DEPTH,
        "1671533231.5 " + DEPTH,
        "2022-12-20T11:47:11.5+01:00 " + DEPTH,
        f"NMEA,{DEPTH},1671533231500",
    ],
)
def test_stamped_lines(line):
    assert detect(line.encode()) == "nmea0183"
    assert times_of([line]) == live("nmea0183", [line]).times == ["2022-12-20T10:47:11.500Z"]


def test_a_server_log_of_mixed_kinds():
    log = (
        f"1671533231000;N;{DEPTH}\n"
        "1671533232000;A;2014-08-15T19:00:00.048Z,2,128259,115,255,8,00,4e,01,ff,ff,ff,ff,ff\n"
        '1671533233000;I;{"updates":[{"values":[{"path":"a.b","value":"x;y"}]}]}\n'
    )
    decoded = from_file(detect(log.encode()), log)
    assert [row.value for row in decoded.rows] == [10.5, 3.34, "x;y"]
    assert decoded.times == [f"2022-12-20T10:47:{second}Z" for second in (11, 12, 13)]


def test_every_number_in_the_logs_has_a_unit(data):
    plain = (
        "Dilution",
        "satellites",
        "differentialReference",
        "designatedAreaCode",
        "functionalId",
    )
    unit = FORMATS["nmea0183"]({}, FormatSettings(), None).unit
    values = from_file("nmea0183", sample(data, "nmea0183/gofree-merrimac.log")).values
    assert [
        p for p, v in values.items() if isinstance(v, float) and not (unit(p) or p.endswith(plain))
    ] == []
    assert [
        unit(p) for p in ("environment.wind.speedTrue", "navigation.headingTrue", "navigation.log")
    ] == ["m/s", "rad", "m"]


def test_ingest(data, workspace, write):
    log = write(b"\n".join(sample(data, "nmea0183/plaka.log.gz").splitlines()[:320]), "plaka.log")
    with pytest.raises(InputError, match="`start`"):
        workspace.ingest(log, "boat")
    report = workspace.ingest(log, "boat", start="2014-08-15").files[0]
    assert (report.format, report.first, report.skipped) == ("nmea0183", "2014-08-15T09:55:59Z", [])
    assert (
        workspace.query("boat", "environment.depth.belowTransducer", level="decoded")["value"].max()
        >= 10.44
    )
