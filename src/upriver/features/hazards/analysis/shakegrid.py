"""Reads a ShakeMap grid.xml, as BMKG and USGS versions 3 and 4 write it."""

import re
from dataclasses import dataclass
from xml.etree.ElementTree import Element

import numpy as np
from numpy.typing import NDArray

from upriver.features.hazards.analysis.classes import Floats
from upriver.features.hazards.analysis.inputs import parse_number, parse_xml, path_part, unpack
from upriver.features.hazards.analysis.rasters import Grid, check_size
from upriver.model.errors import InputError
from upriver.model.times import parse_time, zone_name

_INDONESIAN_ZONES = {"WIB": "Asia/Jakarta", "WITA": "Asia/Makassar", "WIT": "Asia/Jayapura"}
_TIMESTAMP = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d(?::\d\d(?:\.\d{1,9})?)?) *(.*)", re.A)
_COLUMNS = ("LON", "LAT", "MMI")


@dataclass(frozen=True)
class Lattice:
    """A grid's size and outermost cell centres. Across the antimeridian, `east` is beyond 180."""

    west: float
    south: float
    east: float
    north: float
    columns: int
    rows: int

    @property
    def dx(self) -> float:
        return (self.east - self.west) / (self.columns - 1)

    @property
    def dy(self) -> float:
        return (self.north - self.south) / (self.rows - 1)


@dataclass(frozen=True)
class ShakeGrid:
    """A parsed grid.xml: the earthquake's facts, and its intensities."""

    event_id: str
    time: int
    issued: int | None
    zone: str
    latitude: float
    longitude: float
    magnitude: float
    depth: float
    location: str
    scenario: bool
    lattice: Lattice
    mmi: Grid


def read_shake_grid(data: bytes, timezone: str | None = None) -> ShakeGrid:
    """Parses a grid.xml. `timezone` is used only if the time's suffix is absent or unknown."""
    data = unpack(data)
    opening = data[:1024]
    if opening and not opening.strip(b"\0"):
        raise InputError("this is not a ShakeMap grid: it starts with zeros, as a failed copy does")
    if re.match(rb"\s*<(!doctype )?html", opening, re.I):
        raise InputError("this is not a ShakeMap grid but a web page, perhaps a server's error")
    root = parse_xml(data)
    if root.tag != "shakemap_grid":
        raise InputError(f"this is not a ShakeMap grid: its root element is <{root.tag:.60}>")
    event = _child(root, "event")
    event_id = root.get("event_id") or event.get("event_id") or root.get("shakemap_id") or ""
    time, zone = _event_time(event.get("event_timestamp", "").strip(), timezone)
    lattice = _lattice(_child(root, "grid_specification"))
    left, top = lattice.west - lattice.dx / 2, lattice.north + lattice.dy / 2
    return ShakeGrid(
        event_id=path_part(event_id, "the event id"),
        time=time,
        issued=_issued(root),
        zone=zone,
        latitude=parse_number(event.get("lat"), "the event's lat", -90, 90),
        longitude=parse_number(event.get("lon"), "the event's lon", -360, 360),
        magnitude=parse_number(event.get("magnitude"), "the event's magnitude"),
        depth=parse_number(event.get("depth"), "the event's depth"),
        location=event.get("event_description", "").strip(),
        scenario=root.get("shakemap_event_type", "").upper() in ("SCENARIO", "TEST"),
        lattice=lattice,
        mmi=Grid(_place(_rows(root, lattice), lattice), left, top, lattice.dx, lattice.dy),
    )


def _child(root: Element, tag: str) -> Element:
    if (child := root.find(tag)) is None:
        raise InputError(f"the grid has no <{tag}> element")
    return child


def _event_time(text: str, timezone: str | None) -> tuple[int, str]:
    if not (match := _TIMESTAMP.fullmatch(text)):
        raise InputError(f"event_timestamp is {text!r:.60}, not a time like 2018-02-20T16:29:28WIB")
    face, suffix = match.groups()
    fallback = zone_name(timezone) if timezone else None
    try:
        zone = _INDONESIAN_ZONES.get(suffix.upper()) or zone_name(suffix or fallback or "UTC")
    except InputError:
        if fallback is None:
            raise InputError(
                f"event_timestamp ends in the unknown time zone {suffix!r:.60}",
                code="unknown_zone",
                advice="say which zone it means with {timezone}",
                setting="timezone",
            ) from None
        zone = fallback
    return parse_time(face, zone), zone


def _issued(root: Element) -> int | None:
    try:
        return parse_time(root.get("process_timestamp", ""), "UTC")
    except InputError:  # It only orders revisions, and must not hold back the grid.
        return None


def _lattice(specification: Element) -> Lattice:
    def number(name: str, low: float, high: float) -> float:
        return parse_number(specification.get(name), f"the grid's {name}", low, high)

    columns, rows = (int(number(name, 2, np.inf)) for name in ("nlon", "nlat"))
    check_size(rows, columns)
    west, east = number("lon_min", -360, 360), number("lon_max", -360, 540)
    south, north = number("lat_min", -90, 90), number("lat_max", -90, 90)
    if east < west:
        east += 360
    if not (0 < east - west <= 360 and south < north):
        raise InputError("the corners in <grid_specification> do not make a box on the Earth")
    turn = 360 * ((west + 180) // 360)
    return Lattice(round(west - turn, 9), south, round(east - turn, 9), north, columns, rows)


def _rows(root: Element, lattice: Lattice) -> Floats:
    """Returns the longitude, latitude and intensity of each line of data."""
    fields = root.findall("grid_field")
    positions = {
        field.get("name", "").strip().upper(): (
            int(parse_number(field.get("index"), "a grid_field's index", 1, len(fields))) - 1
        )
        for field in fields
    }
    for name in _COLUMNS:
        if name not in positions:
            raise InputError(f"the grid has no {name} column")
    text = _child(root, "grid_data").text or ""
    expected = lattice.columns * lattice.rows
    if text.count("\n") > 4 * expected + 1000:  # with room for blank lines
        raise InputError(f"the grid is too long: its points need only {expected:,} rows of data")
    lines = [line for line in text.split("\n") if line and not line.isspace()]
    if len(lines) != expected:
        raise InputError(
            f"the grid is {'shortened' if len(lines) < expected else 'too long'}: it has "
            f"{len(lines):,} rows of data, and {lattice.columns} by {lattice.rows} points "
            f"need {expected:,}"
        )
    # Reading the last column as well finds any row that has lost a value.
    wanted = [*(positions[name] for name in _COLUMNS), len(fields) - 1]
    try:
        if len(lines[0].split()) == len(fields):
            return np.loadtxt(lines, usecols=wanted, comments=None)[:, :3]
    except ValueError:
        pass
    raise _bad_row(lines, len(fields))


def _bad_row(lines: list[str], width: int) -> InputError:
    """Returns the error for the first row that cannot be read."""
    for number, line in enumerate(lines, 1):
        if len(cells := line.split()) != width:
            return InputError(f"row {number} of the data has {len(cells)} values, not {width}")
        try:
            list(map(float, cells))
        except ValueError:
            return InputError(f"row {number} of the data is not all numbers: {line!r:.100}")
    return InputError("the grid's data is not rows of numbers")


def _place(points: Floats, lattice: Lattice) -> NDArray[np.float32]:
    """Puts each point where its own coordinates say, so a header that disagrees is noticed."""
    longitude, latitude, mmi = points.T
    with np.errstate(invalid="ignore", over="ignore"):
        column = np.floor((longitude - lattice.west + lattice.dx / 2) % 360 / lattice.dx)
        row = np.floor((lattice.north - latitude) / lattice.dy + 0.5)
        intensity = mmi.astype(np.float32)
    inside = (column < lattice.columns) & (row >= 0) & (row < lattice.rows)
    if not inside.all():
        first = int(inside.argmin())
        raise InputError(
            f"row {first + 1} of the data is at {longitude[first]:g}, {latitude[first]:g}, "
            "outside <grid_specification>"
        )
    cell = (row * lattice.columns + column).astype(np.intp)
    if np.bincount(cell).max() > 1:
        raise InputError("the data's coordinates repeat, or do not match <grid_specification>")
    values = np.empty(len(cell), np.float32)
    values[cell] = np.where(np.isfinite(intensity), intensity, np.nan)
    return values.reshape(lattice.rows, lattice.columns)
