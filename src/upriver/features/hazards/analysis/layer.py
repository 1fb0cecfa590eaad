"""A hazard layer: one data file and the keywords that describe it."""

from dataclasses import dataclass
from pathlib import PurePath

from upriver.features.hazards.analysis.classes import Hazard
from upriver.features.hazards.analysis.keywords import Keywords, write_sidecar
from upriver.features.hazards.analysis.styles import write_style


@dataclass(frozen=True)
class Layer:
    """A hazard's data file, with its keywords and the id and time of its event."""

    hazard: Hazard
    name: str  # of the data file
    data: bytes
    keywords: Keywords
    event_id: str  # safe as a folder's name after a conversion; empty if a sidecar gives none
    time: int | None
    important: bool = True  # False for a flood with no area in state 2 or above
    notes: tuple[str, ...] = ()  # what was assumed or left out
    issued: int | None = None  # when its source made it, which orders the revisions of a grid

    @property
    def event(self) -> Keywords:
        """The facts about the event, under InaSAFE's names."""
        return dict(self.keywords.get("extra_keywords", {}))

    def files(self) -> dict[str, bytes]:
        """Returns the data, the keyword sidecar and the QGIS style, by file name."""
        stem = PurePath(self.name).stem
        return {
            self.name: self.data,
            f"{stem}.xml": write_sidecar(self.keywords),
            f"{stem}.qml": write_style(self.hazard),
        }
