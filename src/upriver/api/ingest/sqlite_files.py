"""SQLite files, which keep part of their content in files beside them."""

from collections.abc import Callable
from pathlib import Path

from upriver import registries
from upriver.engine.transaction import Transaction
from upriver.model.records import Opener, Origin, Record
from upriver.model.registry import Hooks
from upriver.model.table_rows import SQLITE_FILE

LOG_ENDINGS = ("-wal", "-journal")  # These hold changes that the file itself lacks, or half has.

_IMPORTERS = Hooks[Callable[[Transaction, Path, Opener, Origin], Record | None]](
    registries.SQLITE_IMPORTERS
)


def database_of(path: Path) -> Path:
    """Returns the SQLite file that a log belongs to. Returns any other path as it is."""
    for ending in (*LOG_ENDINGS, "-shm"):
        if path.name.endswith(ending) and (main := Path(str(path).removesuffix(ending))).is_file():
            with main.open("rb") as file:
                return main if file.read(len(SQLITE_FILE)) == SQLITE_FILE else path
    return path


def deliver_database(
    transaction: Transaction, path: Path, open_file: Opener, origin: Origin
) -> Record:
    """Stores a SQLite file through the importer that knows its tables, or else as any file."""
    for importer in _IMPORTERS:
        if record := importer(transaction, path, open_file, origin):
            return record
    return transaction.add_file(open_file, origin)
