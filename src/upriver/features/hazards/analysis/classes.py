"""The three hazards and their classes, under InaSAFE's keys."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]
# A rank is a class's position on its scale, from 1. Rank 0 is "not exposed".
Ranks = NDArray[np.uint8]

NOT_EXPOSED = "not exposed"


@dataclass(frozen=True)
class HazardClass:
    """One class of a hazard's scale. It holds the values with `above < value <= through`."""

    key: str
    label: str
    above: float
    through: float
    colour: str
    affected: bool = True
    displacement_rate: float = 0

    @property
    def count_field(self) -> str:
        return f"{self.key}_hazard_count"


@dataclass(frozen=True)
class Hazard:
    """A kind of hazard, and its scale of classes."""

    key: str
    classification: str
    classes: tuple[HazardClass, ...]  # mildest first
    unit: str | None  # None where the layer holds classified polygons

    def rank(self, values: NDArray[np.floating[Any]]) -> Ranks:
        """Returns the rank of each value's class, or 0 for a value off the scale."""
        # Edges take the values' precision: a 0.1 stored in 32 bits is on the edge, not above it.
        edges = [self.classes[0].above, *(each.through for each in self.classes)]
        ranks = np.searchsorted(np.array(edges, values.dtype), values)
        return np.where(ranks > len(self.classes), 0, ranks).astype(np.uint8)

    def class_key(self, rank: int) -> str:
        return self.classes[rank - 1].key if rank else NOT_EXPOSED

    def is_affected(self, rank: int) -> bool:
        return bool(rank) and self.classes[rank - 1].affected


_INTENSITIES = (
    ("I", "Not felt", "#ffffff"),
    ("II", "Weak", "#209fff"),
    ("III", "Weak", "#00cfff"),
    ("IV", "Light", "#55ffff"),
    ("V", "Moderate", "#aaffff"),
    ("VI", "Strong", "#fff000"),
    ("VII", "Very strong", "#ffa800"),
    ("VIII", "Severe", "#ff7000"),
    ("IX", "Violent", "#ff0000"),
    ("X", "Extreme", "#dd0000"),
)

EARTHQUAKE = Hazard(
    "earthquake",
    "earthquake_mmi_scale",
    tuple(
        HazardClass(key, f"{key} {feel}", mmi - 0.5, mmi + 0.5, colour, mmi > 1, float(mmi >= 6))
        for mmi, (key, feel, colour) in enumerate(_INTENSITIES, 1)
    ),
    "mmi",
)

# A flood class's rank is PetaBencana's `state`.
FLOOD = Hazard(
    "flood",
    "flood_petabencana_hazard_classes",
    (
        HazardClass("use_caution", "Use caution", 0, 1, "#A6D96A", affected=False),
        HazardClass("low", "Low, 10 to 70 cm", 1, 2, "#FFFFB2", displacement_rate=0.01),
        HazardClass("medium", "Medium, 71 to 150 cm", 2, 3, "#FEB24C", displacement_rate=0.03),
        HazardClass("high", "High, over 150 cm", 3, 4, "#F03B20", displacement_rate=0.05),
    ),
    None,
)

ASH = Hazard(
    "volcanic_ash",
    "ash_hazard_classes",
    (
        HazardClass("very low", "Very low, 0.01 to 0.1 cm", 0.01, 0.1, "#A6D96A"),
        HazardClass("low", "Low, 0.1 to 2 cm", 0.1, 2.0, "#FFFFB2"),
        HazardClass("medium", "Medium, 2 to 5 cm", 2.0, 5.0, "#FEB24C"),
        HazardClass("high", "High, 5 to 10 cm", 5.0, 10.0, "#F03B20", displacement_rate=1),
        HazardClass(
            "very high", "Very high, over 10 cm", 10.0, 9999.0, "#BD0026", displacement_rate=1
        ),
    ),
    "centimetres",
)

HAZARDS = {hazard.key: hazard for hazard in (EARTHQUAKE, FLOOD, ASH)}
