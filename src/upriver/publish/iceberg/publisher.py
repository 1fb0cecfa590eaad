"""`type = "iceberg"`"""

from pathlib import Path

from upriver.clients.iceberg import IcebergError, IcebergKeys
from upriver.model.errors import InputError
from upriver.model.times import MINUTE
from upriver.publish.syncing import Interval, SyncContext, Synced, SyncingPublisher, SyncSettings


class IcebergSettings(SyncSettings, IcebergKeys):
    every: Interval = 15 * MINUTE
    table: str = "upriver.all_values"


class IcebergPublisher(SyncingPublisher[IcebergSettings]):
    Settings = IcebergSettings

    def __init__(self, settings: IcebergSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        settings.check(folder)
        if not (settings.is_rest or settings.warehouse):
            raise InputError("it needs `warehouse`: a folder, or s3://BUCKET/PREFIX")

    def sync(self, turn: SyncContext) -> Synced:
        from upriver.publish.iceberg.loading import Loading

        with self.settings.connect(self.folder, create=True) as catalog:
            try:
                return Loading(catalog, turn, self.settings).catch_up()
            except FileNotFoundError as error:
                raise IcebergError(
                    f"the Iceberg table {self.settings.table} has lost a file; restore it, or give "
                    f"a new `table`, and the next sync loads everything again ({error})"
                ) from None
