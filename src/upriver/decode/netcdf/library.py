"""Access to the netCDF4 library, and to what CF's attributes say of a variable."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from upriver.decode.netcdf.hdf5 import check_hdf5
from upriver.model.errors import InputError
from upriver.model.text import encoding_of

Dataset = Any  # netCDF4's
Variable = Any
Cells = Any  # a masked array


@contextmanager
def opened(data: bytes) -> Iterator[Dataset]:
    """Opens a file's bytes."""
    # It warns of attributes that it cannot use, and of how it was built.
    with warnings.catch_warnings(action="ignore"):
        import netCDF4

        try:
            if not data.startswith(b"CDF"):
                check_hdf5(data)
            with netCDF4.Dataset("file", memory=data) as dataset:
                dataset.set_auto_chartostring(False)
                yield dataset
        except (InputError, MemoryError):
            raise
        except Exception as error:  # Damage raises all kinds.
            cause = f"the NetCDF file is damaged or cut short ({error!s:.200})"
            raise InputError(cause) from error


def attribute(owner: Variable, name: str) -> str:
    """Returns an attribute as text, which is empty if there is none."""
    return str(owner.getncattr(name)).strip() if name in owner.ncattrs() else ""


def dimensions(variable: Variable) -> tuple[str, ...]:
    """Returns a variable's dimensions, without the one that its strings' characters run along."""
    names: tuple[str, ...] = variable.dimensions
    return names[:-1] if variable.dtype == "S1" and variable.ndim else names


def cells_of(variable: Variable) -> Cells:
    """Returns all of a variable's values: scaled, masked where missing, and text as strings."""
    cells = variable[...]
    if variable.dtype != "S1" or not variable.ndim:
        return np.ma.asarray(cells)
    characters = np.ascontiguousarray(np.ma.filled(cells, b""))
    strings = characters.view(f"S{characters.shape[-1]}")[..., 0]
    encoding = encoding_of(b"\n".join(np.unique(strings)))
    return np.ma.asarray(np.char.strip(np.char.decode(strings, encoding)))
