"""Classes by name: Upriver's own, and those that other packages add through entry points."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from pkgutil import resolve_name
from typing import TypeVar, cast

from upriver.model.errors import UpriverError

T = TypeVar("T")


class Registry(Mapping[str, T]):
    """Added names come first, and cannot replace Upriver's own."""

    def __init__(self, group: str | None, own: Mapping[str, T | str], package: str = "") -> None:
        """One given as `module:name` in the package is imported on first use.

        Without a `group` of entry points, no other package can add any.
        """
        self._group, self._own, self._package = group, own, package
        self._loaded: dict[str, T] = {}

    def __getitem__(self, name: str) -> T:
        if name not in self._loaded:
            found = self._own[name] if name in self._own else self._load_added(name)
            is_place = isinstance(found, str)
            self._loaded[name] = (
                resolve_name(f"{self._package}.{found}") if is_place else cast(T, found)
            )
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self._own or name in self._added

    def __iter__(self) -> Iterator[str]:
        return iter([*self._added, *self._own])

    def __len__(self) -> int:
        return len(self._added) + len(self._own)

    @cached_property
    def _added(self) -> dict[str, str]:
        if self._group is None:
            return {}
        from importlib.metadata import entry_points

        found = sorted((point.name, point.value) for point in entry_points(group=self._group))
        return {name: place for name, place in found if name not in self._own}

    def _load_added(self, name: str) -> T:
        place = self._added[name]
        try:
            loaded: T = resolve_name(place)
        except Exception as error:
            raise UpriverError(
                f"cannot load {place}, which an installed package adds to {self._group}: {error!r}"
            ) from error
        return loaded
