"""The Python API. The command line is a thin layer over it."""

from typing import TYPE_CHECKING

__all__ = ["Workspace"]

if TYPE_CHECKING:
    from upriver.workspace.whole import Workspace
else:

    def __getattr__(name: str) -> type:
        """On first use, so that one group of verbs can be loaded without the others."""
        if name not in __all__:
            raise AttributeError(name)
        from upriver.workspace.whole import Workspace

        return Workspace
