"""Converts hazard files and works out their impact, without a workspace.

This is the documented name of `upriver.features.hazards.analysis`.
"""

from upriver.features.hazards.analysis import *  # noqa: F403
from upriver.features.hazards.analysis import __all__ as __all__
