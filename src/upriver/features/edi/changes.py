"""What differs from an earlier release.

The files are compared, not the commits, so the earlier one may come from another workspace.
"""

import json
import tomllib
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from upriver.features.edi.eml_units import eml_unit
from upriver.features.edi.package import RULES, Package
from upriver.features.edi.table import MISSING, PackageTable
from upriver.model.commits import StoredRule
from upriver.model.wording import plural

_KEYS = ["time", "rank"]
_COLUMNS_AT_ONCE = 8
_LISTED_RULES = 50
_LISTED_ITEMS = 20


def describe_changes(
    previous: Package, folder: Path, tables: list[PackageTable], in_force: Iterable[StoredRule]
) -> str:
    """Describes, in paragraphs, how the package in a folder differs from the previous one.

    A rule that is still `in_force` is not called withdrawn, though it may no longer be listed.
    """
    earlier, found = previous.tables(), list[str]()
    is_single = len(earlier) == len(tables) == 1
    for table in tables:
        old = next((old for old in earlier if is_single or old.purpose == table.purpose), None)
        if old is None:
            found.append(f"Table added: {table.file}, of {table.device}.")
            continue
        earlier.remove(old)
        lines = [*_table_changes(previous.folder / old.file, folder / table.file)]
        lines += _unit_changes(old.units, table)
        found += lines if is_single else [f"{table.file}: {line}" for line in lines]
        if old.file != table.file:
            found.append(f"{table.file} was named {old.file}.")
    found += [f"Table removed: {old.file}." for old in earlier]
    found += _rule_changes(previous.folder / RULES, folder / RULES, in_force)
    nothing = f"None in the table{'s' * (len(tables) > 1)} or the rules."
    return "\n\n".join([f"Changes since {previous.id}:", *(found or [nothing])])


def _unit_changes(before: dict[str, str], table: PackageTable) -> Iterator[str]:
    for column in table.columns:
        unit = eml_unit(column.channel.unit).name
        if not column.is_text and before.get(column.name, unit) != unit:
            yield f"{column.name}: the unit was {before[column.name]} and is {unit}."


def _table_changes(old_path: Path, new_path: Path) -> Iterator[str]:
    old, new = (_scan(path) for path in (old_path, new_path))
    was, now = (frame.collect_schema().names()[1:] for frame in (old, new))
    old_rows, new_rows = (_row_keys(frame).with_row_index("row") for frame in (old, new))
    for verb, one, other in (("added", new_rows, old_rows), ("removed", old_rows, new_rows)):
        times = one.join(other, _KEYS, "anti")["time"]
        if len(times):
            yield f"{plural(len(times), 'row')} {verb}, {_when(times)}."
    for verb, names, others in (("added", now, was), ("removed", was, now)):
        if only := [name for name in names if name not in others]:
            yield f"Columns {verb}: {', '.join(only)}."

    pairs = new_rows.join(old_rows, _KEYS, suffix="_before")
    shared = [name for name in now if name in was]
    for start in range(0, len(shared), _COLUMNS_AT_ONCE):
        names = shared[start : start + _COLUMNS_AT_ONCE]
        before, after = (
            f.select(pl.selectors.by_name(names)).collect(engine="streaming") for f in (old, new)
        )
        for name in names:
            # Polars takes some names, such as ^a$, for patterns.
            old_cells = before[name].alias("before").gather(pairs["row_before"])
            cells = after[name].alias("after").gather(pairs["row"])
            times = pairs["time"].filter(cells.ne_missing(old_cells))
            if len(times):
                blanked = (cells.is_null() & old_cells.is_not_null()).sum()
                emptied = f" ({blanked:,} to {MISSING})" if blanked else ""
                count = plural(len(times), "value")
                yield f"{name}: {count} changed{emptied}, {_when(times)}."


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_csv(path, infer_schema=False, null_values=MISSING, glob=False)


def _row_keys(table: pl.LazyFrame) -> pl.DataFrame:
    time = pl.col("time").str.to_datetime("%Y-%m-%dT%H:%M:%S%.fZ", time_unit="ns")
    time = time.dt.truncate("1ms")  # Release 0.1.0 wrote up to nine decimals.
    return table.select(time).with_columns(rank=pl.int_range(pl.len()).over("time")).collect()


def _when(times: pl.Series) -> str:
    first, last = times.sort().gather([0, -1]).dt.to_string("%Y-%m-%dT%H:%M:%S%.fZ")
    return f"at {first}" if first == last else f"from {first} through {last}"


def _rule_changes(old_path: Path, new_path: Path, in_force: Iterable[StoredRule]) -> Iterator[str]:
    old, new = (_rules(path) for path in (old_path, new_path))
    standing = new | dict.fromkeys(json.dumps(rule.body, ensure_ascii=False) for rule in in_force)
    for verb, rules, others in (("added", new, old), ("withdrawn", old, standing)):
        only = [rule for rule in rules if rule not in others]
        yield from (f"Rule {verb}: {_abridged(rule)}" for rule in only[:_LISTED_RULES])
        if more := len(only[_LISTED_RULES:]):
            yield f"{plural(more, 'more rule')} {verb}; compare {RULES} of the two releases."


def _abridged(rule: str) -> str:
    """Shortens a rule's long lists. One edit may list thousands of times."""
    keys = json.loads(rule)
    for key, items in keys.items():
        if isinstance(items, list) and len(items) > _LISTED_ITEMS:
            keys[key] = [items[0], f"{len(items) - 2} more", items[-1]]
    return json.dumps(keys, ensure_ascii=False)


def _rules(path: Path) -> dict[str, None]:
    rules = tomllib.loads(path.read_text(encoding="utf_8")).get("rule", [])
    return dict.fromkeys(json.dumps(rule, ensure_ascii=False) for rule in rules)
