"""Immutable, checksummed bytes. Small blobs live in SQLite and large ones in files."""

from hashlib import sha256
from pathlib import Path

from upriver.model.errors import StoreError
from upriver.store.database import Database
from upriver.store.files import sync_folder, write_durably

LARGEST_INLINE = 128 * 2**10

_PLACES = {"raw": "raw/{}", "decoded": "chunks/{}.parquet", "corrected": "chunks/{}.parquet"}
FOLDERS = ("raw", "chunks")


class Blobs:
    def __init__(self, database: Database) -> None:
        self._database = database
        self.folder = database.path.parent
        self.files_changed = False

    def put(self, kind: str, data: bytes, rows: int = 0) -> int:
        inline = data if len(data) <= LARGEST_INLINE else None
        row = (None, kind, len(data), sha256(data).digest(), rows, inline)
        blob = self._database.insert("blobs", row)
        if inline is None:
            self.files_changed = True
            path = self.folder / _place(kind, blob)
            try:
                if not path.parent.is_dir():
                    path.parent.mkdir()
                    sync_folder(self.folder)
                write_durably(path, data)
            except OSError as error:
                raise StoreError(
                    f"cannot write to {self.folder} ({error.strerror}); nothing was changed. "
                    "Free some space and repeat the command"
                ) from error
        return blob

    def locate(self, blob: int) -> bytes | Path:
        """The bytes, or the file that holds them, unchecked."""
        [(kind, data)] = self._database.rows("SELECT kind, data FROM blobs WHERE id = ?", blob)
        return self.folder / _place(kind, blob) if data is None else bytes(data)

    def get(self, blob: int) -> bytes:
        found = self.locate(blob)
        try:
            data = found.read_bytes() if isinstance(found, Path) else found
        except OSError as error:
            raise self.damaged(blob, str(error.strerror)) from error
        if sha256(data).digest() != self._database.one(
            "SELECT sha256 FROM blobs WHERE id = ?", blob
        ):
            raise self.damaged(blob, "its checksum is wrong")
        return data

    def damaged(self, blob: int, cause: str) -> StoreError:
        found = self.locate(blob)
        name = found if isinstance(found, Path) else f"blob {blob} in {self._database.path}"
        return StoreError(f"{name} is damaged: {cause}")

    def drop(self, blob: int) -> None:
        """Its file stays until `sweep`, for readers of an older snapshot."""
        self.files_changed |= isinstance(self.locate(blob), Path)
        self._database.run("DELETE FROM blobs WHERE id = ?", blob)

    def ids(self) -> list[int]:
        return [blob for (blob,) in self._database.rows("SELECT id FROM blobs")]

    def files(self, *, raw_only: bool = False) -> dict[int, str]:
        """The blobs kept in files, and where in the store's folder."""
        sql = "SELECT kind, id FROM blobs WHERE typeof(data) = 'null' AND (kind = 'raw' OR NOT ?)"
        return {blob: _place(kind, blob) for kind, blob in self._database.rows(sql, raw_only)}

    def sweep(self) -> None:
        """Removes files that compaction replaced, or that an interrupted writer left behind."""
        with self._database.writing():
            needed = {self.folder / place for place in self.files().values()}
            last = self._database.one("SELECT seq FROM sqlite_sequence WHERE name = 'blobs'") or 0
            replaced = []
            for path in (path for name in FOLDERS for path in (self.folder / name).glob("*")):
                number = path.name.partition(".")[0]
                if path in needed or not number.isdecimal():
                    continue
                # An id that was never committed will be used again, so its file must go now,
                # under the lock. No reader can know of it.
                if int(number) > last:
                    path.unlink()
                else:
                    replaced.append(path)
        if replaced and self._database.readers_are_current():
            for path in replaced:
                path.unlink(missing_ok=True)
        self.files_changed = False


def _place(kind: str, blob: int) -> str:
    return _PLACES[kind].format(f"{blob:09}")
