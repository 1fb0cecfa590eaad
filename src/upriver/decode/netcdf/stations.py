"""Tells apart the stations or trajectories of a NetCDF file, in each of CF's layouts."""

from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from upriver.decode.identities import several_devices
from upriver.decode.netcdf.library import Cells, Dataset, attribute, cells_of, dimensions
from upriver.model.errors import InputError
from upriver.model.table_rows import MOST_COLUMNS

_ROLES = ("timeseries_id", "trajectory_id")


@dataclass
class StationSlice:
    """One station's share of the file: what to take along some dimensions."""

    device: str | None = None
    share: dict[str, int | slice | Cells] = field(default_factory=dict)

    def own(self, cells: Cells, along: tuple[str, ...]) -> tuple[Cells, tuple[str, ...]]:
        """Returns this station's cells of a variable, and the dimensions that are left."""
        left = tuple(name for name in along if not isinstance(self.share.get(name), int))
        return cells[(*(self.share.get(name, slice(None)) for name in along), ...)], left


def stations_in(dataset: Dataset, device_column: str | None) -> list[StationSlice]:
    """Returns the file's stations. Several need `device_column`, the variable of their names."""
    variables = dataset.variables
    if device_column and device_column not in variables:
        raise InputError(f"there is no device column {device_column!r}")
    roles = (name for name, v in variables.items() if attribute(v, "cf_role") in _ROLES)
    if not (key := device_column or next(roles, None)):
        return [StationSlice()]
    along, names = dimensions(variables[key]), [*map(str, cells_of(variables[key]).ravel())]
    if len(set(names)) > 1 and not device_column:
        raise several_devices(key, names)
    if len(along) != 1:
        return [StationSlice(names[0] if device_column else None)]

    # The shares run along the stations' dimension, or along the samples' if each row has a name.
    places = defaultdict(list)
    for index, name in enumerate(names):
        places[name].append(index)
    if len(places) > MOST_COLUMNS:
        raise InputError(f"the file has more than the limit of {MOST_COLUMNS:,} stations")
    is_by_row = len(places) < len(names)
    stations = [
        StationSlice(name if device_column else None, {along[0]: own if is_by_row else own[0]})
        for name, own in places.items()
    ]
    for variable in variables.values():
        if (samples := attribute(variable, "sample_dimension")) and variable.dimensions == along:
            ends = np.cumsum([0, *cells_of(variable).filled(0)]).tolist()
            for index, station in enumerate(stations):
                station.share[samples] = slice(ends[index], ends[index + 1])
        elif attribute(variable, "instance_dimension") == along[0]:
            owners = cells_of(variable).astype(np.int64).filled(-1)
            for index, station in enumerate(stations):
                station.share[variable.dimensions[0]] = np.flatnonzero(owners == index)
    return stations
