"""How pyiceberg reaches a table's files: durably on a disk, and on S3 only with given keys."""

import io
from pathlib import Path

from pyiceberg.io import OutputStream
from pyiceberg.io.pyarrow import PyArrowFile, PyArrowFileIO

from upriver.model.errors import InputError
from upriver.model.files import make_folder, write_durably

_IDENTITIES = ("s3.access-key-id", "client.access-key-id", "upriver.instance-role")


class Files(PyArrowFileIO):
    """The file access that pyiceberg is told to load."""

    def new_input(self, location: str) -> PyArrowFile:
        self._local_path(location)
        return super().new_input(location)

    def new_output(self, location: str) -> PyArrowFile:
        if path := self._local_path(location):
            return _LocalFile(location, path, self.fs_by_scheme("file", ""))
        return super().new_output(location)

    def _local_path(self, location: str) -> str | None:
        scheme, _, path = self.parse_location(location, self.properties)
        if not scheme.startswith(("file", "s3")):
            raise InputError(f"the table's files must be on a disk or on S3, not at {scheme}://")
        # Left without keys, the client would go looking for the machine's role.
        if scheme.startswith("s3") and not any(key in self.properties for key in _IDENTITIES):
            raise InputError(
                "the table's files are on S3, which needs `access_key` and `secret_key`, "
                "or `instance_role = true`"
            )
        return path if scheme == "file" else None


class _LocalFile(PyArrowFile):
    """A file that is written durably, so that no catalog names one that a power cut can empty."""

    def create(self, overwrite: bool = False) -> OutputStream:
        if not overwrite and self.exists():
            raise FileExistsError(f"{self.location} is already there")
        return _Pending(Path(self._path))


class _Pending(io.BytesIO):
    """Bytes that are written to their file when it is closed."""

    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path

    def close(self) -> None:
        if not self.closed:
            data = self.getvalue()
            super().close()
            make_folder(self._path.parent)
            write_durably(self._path, data)
