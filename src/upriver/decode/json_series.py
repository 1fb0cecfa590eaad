"""Joins the series that a JSON document keeps under keys: a name, a station or a day for each."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from upriver.decode.json_tables import JsonTable, Path, is_time, time_fields

_SECONDS_IN_A_YEAR = 31_557_600


def joined_by_key(tables: Iterable[JsonTable]) -> Iterator[JsonTable]:
    """Gives tables with the same fields, at paths of one length, one path with `*` for the keys.

    The keys go into the channels' names, unless they are dates.
    """
    alike = defaultdict[tuple[int, frozenset[str]], list[JsonTable]](list)
    for table in tables:
        alike[len(table.path), frozenset(table.rows[0] if table.rows else ())].append(table)
    for (_, fields), group in alike.items():
        paths = {table.path for table in group}
        if len(paths) == 1 or not fields or not all(table.has_names for table in group):
            yield from group
            continue
        steps = zip(*paths, strict=True)
        path = tuple(keys[0] if len(set(keys)) == 1 else "*" for keys in steps)
        yield from (_under(path, table) for table in group)


def _under(path: Path, table: JsonTable) -> JsonTable:
    keys = (own for own, shared in zip(table.path, path, strict=True) if own != shared)
    if not (prefix := ".".join(key for key in keys if not _dates_rows(key, table))):
        return replace(table, path=path)
    names = {name: name for name in time_fields(table)} | {"value": prefix}

    def named(fields: dict[str, str]) -> dict[str, str]:
        return {names.get(name) or f"{prefix}.{name}": cell for name, cell in fields.items()}

    beside = table.scope.members if table.scope else {}
    unit = beside.get("unit") or beside.get("units")
    units = ({"value": unit} if isinstance(unit, str) else {}) | table.units
    return replace(table, path=path, rows=[*map(named, table.rows)], units=named(units))


def _dates_rows(key: str, table: JsonTable) -> bool:
    """Tells a key that is its rows' date from a station's number that looks like one."""
    if not (key.isdigit() and is_time(key)):
        return is_time(key)
    years = [*filter(None, (_year_of(table.rows[0][name]) for name in time_fields(table)))]
    own = _year_of(key) or 0
    return any(abs(year - own) <= 1 for year in years) if years else own > 2000


def _year_of(time: str) -> int | None:
    """Returns about the year of a Unix time, or that of a date which spells it in full."""
    if written := re.search(r"(?<!\d)((?:19|20)\d\d)(\d{4}(\d\d){0,3})?(?!\d)", time):
        return int(written[1])
    if not (count := re.fullmatch(r"(\d{9,19})(\.\d+)?", time)):
        return None
    seconds = int(count[1][: 9 + len(count[1]) % 3])  # without thousandths and finer
    return 1970 + seconds // _SECONDS_IN_A_YEAR
