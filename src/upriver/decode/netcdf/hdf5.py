"""Inspects the HDF5 inside a NetCDF-4 file, for what the netCDF library would follow unasked."""

import io
import math

from upriver.decode.document import check_unpacked
from upriver.model.errors import InputError

LARGEST_CHUNK = 256 * 2**20  # It is unpacked whole, however few values it holds.

_CELL_BYTES = 8


def check_hdf5(data: bytes) -> None:
    """Raises if a file takes values from other files, or would unpack to too much."""
    import h5py

    with h5py.File(io.BytesIO(data), "r") as file:
        links: dict[str, object] = {}
        file.visititems_links(links.__setitem__)
        if any(isinstance(link, h5py.ExternalLink) for link in links.values()):
            raise _refers_outside()
        size = 0
        for name in links:
            if not isinstance(variable := file[name], h5py.Dataset):
                continue
            if variable.external or variable.is_virtual:
                raise _refers_outside()
            width = variable.id.get_type().get_size()
            if math.prod(variable.chunks or ()) * width > LARGEST_CHUNK:
                raise InputError(f"a chunk of {name} is larger than the limit of 256 MiB")
            if "/" not in name:  # Groups are not read.
                size += (variable.size or 0) * width
        check_unpacked(size // _CELL_BYTES, len(data))


def _refers_outside() -> InputError:
    return InputError(
        "the file takes values from other files, which are not read; "
        "copy them into it with nccopy, and send that"
    )
