"""The two tables' columns. They are not partitioned: each file's bounds let readers skip it."""

import pyarrow as pa
from pyiceberg.catalog import Catalog
from pyiceberg.exceptions import NoSuchNamespaceError, NoSuchTableError
from pyiceberg.table import Table
from pyiceberg.types import StringType

from upriver.model.errors import InputError

_TIME = pa.timestamp("us", "UTC")

VALUES = pa.schema(
    [
        pa.field("time", _TIME, nullable=False),
        pa.field("nanosecond", pa.int32(), nullable=False),
        pa.field("device", pa.string(), nullable=False),
        pa.field("channel", pa.string(), nullable=False),
        pa.field("source", pa.string()),
        pa.field("ordinal", pa.int32(), nullable=False),
        pa.field("value", pa.float64()),
        pa.field("text", pa.string()),
        pa.field("is_json", pa.bool_()),
        pa.field("flag", pa.int32(), nullable=False),
        pa.field("reason", pa.string()),
        pa.field("code", pa.string()),
        pa.field("lineage", pa.string(), nullable=False),
        pa.field("qualifiers", pa.string()),
        pa.field("grade", pa.string()),
        pa.field("approval", pa.string()),
    ]
)
LINEAGE = pa.schema(
    [
        pa.field("id", pa.string(), nullable=False),
        pa.field("created_at", _TIME, nullable=False),
        pa.field("attributes", pa.string(), nullable=False),
    ]
)

_PROPERTIES = {
    "format-version": "2",
    "commit.manifest-merge.enabled": "true",
    "commit.manifest.min-count-to-merge": "20",
    "write.metadata.delete-after-commit.enabled": "true",
    "write.metadata.previous-versions-max": "20",
    # Vessels' names have a long start in common.
    "write.metadata.metrics.default": "truncate(64)",
}
_MARK = "upriver.table"
_ADDED = ("qualifiers", "grade", "approval")  # A table that release 0.1.0 made lacks these.


def open_table(catalog: Catalog, name: str, columns: pa.Schema) -> Table:
    """Opens a table, or creates it. Refuses one that another program made or altered."""
    try:
        table = catalog.load_table(name)
    except (NoSuchTableError, NoSuchNamespaceError):
        catalog.create_namespace_if_not_exists(name.rpartition(".")[0])
        return catalog.create_table(name, columns, properties=_PROPERTIES | {_MARK: "1"})
    if _MARK not in table.properties:
        raise InputError(f"the Iceberg table {name} was not made by Upriver; name a new `table`")
    if [*table.schema().column_names, *_ADDED] == columns.names:
        with table.update_schema() as update:
            for column in _ADDED:
                update.add_column(column, StringType())
    if table.schema().column_names != columns.names or not table.spec().is_unpartitioned():
        raise InputError(
            f"the columns or partitions of the Iceberg table {name} were altered; "
            "undo that, or drop the table to have it made again"
        )
    return table
