"""Parts of Upriver whose libraries are installed only on request."""

from importlib.util import find_spec

from upriver.model.errors import UpriverError


class MissingExtraError(UpriverError, ImportError):
    """An optional library is not installed."""


def require_extra(extra: str, *modules: str) -> None:
    """Refuses, with the install command, unless every top-level module is there. Imports none."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise MissingExtraError(
            f"this needs the {extra} extra ({', '.join(missing)} not found); "
            f'in a clone of Upriver, run: pip install ".[{extra}]"'
        )
