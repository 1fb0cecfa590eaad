"""What a publisher must provide."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from upriver.model.keys import Keys
from upriver.model.readings import Track
from upriver.model.rules import Names, matches
from upriver.publish.context import PublisherContext


class PublisherSettings(Keys):
    """An entry `[publish.NAME]`. `type` picks the publisher."""

    type: str
    device: Names | None = None
    channel: Names | None = None

    def selects(self, track: Track) -> bool:
        return matches(self.device, track.device) and matches(self.channel, track.channel)

    def listening_urls(self) -> list[str]:
        """Lists the addresses on which it accepts anyone, without a credential."""
        return []


SettingsT = TypeVar("SettingsT", bound=PublisherSettings)


class Publisher(ABC, Generic[SettingsT]):
    """The base class of everything that sends values to a destination."""

    Settings: ClassVar[type[PublisherSettings]] = PublisherSettings

    def __init__(self, settings: SettingsT, folder: Path) -> None:
        """Checks the settings, and opens nothing.

        Raises UpriverError for what can never work, such as a missing extra.
        """
        self.settings = settings
        self.folder = folder

    @abstractmethod
    async def run(self, context: PublisherContext) -> None:
        """Publishes until cancelled, and must not block the event loop.

        When the destination fails, raise: `run` is called again after a pause.
        """
