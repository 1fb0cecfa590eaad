"""Lines of equal intensity."""

import math

import numpy as np
import shapely
from contourpy import LineType, contour_generator

from upriver.features.hazards.analysis.classes import EARTHQUAKE
from upriver.features.hazards.analysis.rasters import Grid


def mmi_contours(grid: Grid) -> dict[float, shapely.MultiLineString]:
    """Traces a line at every 0.5 MMI that the grid crosses.

    Lines are interpolated between cell centres, and not smoothed.
    """
    if min(grid.values.shape) < 2:
        return {}
    tracer = contour_generator(
        *grid.centres(), np.ma.masked_invalid(grid.values), line_type=LineType.Separate
    )
    contours = {}
    for half_steps in range(2, 2 * len(EARTHQUAKE.classes) + 1):
        # Cells exactly on a level give lines of no length.
        lines = [np.asarray(line) for line in tracer.lines(half_steps / 2)]
        if lines := [line for line in lines if (line != line[0]).any()]:
            contours[half_steps / 2] = shapely.MultiLineString(lines)
    return contours


def contour_fields(mmi: float) -> dict[str, object]:
    """Returns a contour's fields under InaSAFE's names. Only a whole intensity has a numeral."""
    enclosed = EARTHQUAKE.classes[math.floor(mmi + 0.5) - 1]
    return {"MMI": mmi, "ROMAN": enclosed.key if mmi.is_integer() else "", "RGB": enclosed.colour}
