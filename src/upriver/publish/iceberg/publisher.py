"""The publisher for `type = "iceberg"`."""

from pathlib import Path

from upriver.clients.iceberg import IcebergError
from upriver.model.errors import InputError
from upriver.publish.iceberg.settings import IcebergPublisherSettings
from upriver.publish.syncing import SyncContext, Synced, SyncingPublisher


class IcebergPublisher(SyncingPublisher[IcebergPublisherSettings]):
    """Keeps an Iceberg table equal to the workspace's values."""

    Settings = IcebergPublisherSettings

    def __init__(self, settings: IcebergPublisherSettings, folder: Path) -> None:
        super().__init__(settings, folder)
        settings.check(folder)
        if not (settings.is_rest or settings.warehouse):
            raise InputError("it needs `warehouse`: a folder, or s3://BUCKET/PREFIX")

    def sync(self, context: SyncContext) -> Synced:
        # Imported here because PyIceberg is optional, and slow to load.
        from upriver.publish.iceberg.loading import IcebergLoader

        with self.settings.connect(self.folder, create=True) as catalog:
            try:
                return IcebergLoader(catalog, context, self.settings).catch_up()
            except FileNotFoundError as error:
                raise IcebergError(
                    f"the Iceberg table {self.settings.table} has lost a file; restore it, or give "
                    f"a new `table`, and the next sync loads everything again ({error})"
                ) from None
