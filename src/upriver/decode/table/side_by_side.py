"""Divides the columns of tables that stand side by side, each with times of its own."""

import re
from dataclasses import replace
from itertools import pairwise

from upriver.decode.table.clock_columns import counts, stamps
from upriver.decode.table.profile import Profile
from upriver.decode.table.sampled_columns import SampledColumns
from upriver.decode.table.time_names import Sample
from upriver.model.rules import matches


def divided(sample: Sample) -> list[Sample]:
    """Returns each table's columns, without the rows that it leaves blank.

    A table starts with its time, or with the columns that the first table has before its own.
    """
    keys = [*sample]
    filled = {key: [*filter(None, cells)] for key, cells in sample.items() if any(cells)}
    table = SampledColumns(sample, filled, named_by_user=False)
    dated = {next(iter(parts.values())) for parts in (*stamps(table), *counts(table, None))}
    places = sorted(map(keys.index, dated))
    starts = [0]
    for before, place in pairwise(places):
        start = place - places[0]
        is_alike = start > before and re.sub(r" \(\d+\)$", "", keys[start]) == keys[0]
        if place > before + 1:
            starts.append(start if is_alike else place)
    return [_own_rows(sample, keys[a:b]) for a, b in pairwise([*starts, len(keys)])]


def known_of(sample: Sample, known: Profile) -> Profile:
    """Returns what is known, without what names only the columns of other tables."""

    def is_own(name: str) -> bool:
        return any(matches([name], key) for key in sample)

    return replace(
        known,
        time_column=[*filter(is_own, known.time_column or ())] or None,
        ignore_column=[*filter(is_own, known.ignore_column or ())] or None,
        units={name: unit for name, unit in known.units.items() if is_own(name)},
        multipliers={name: by for name, by in known.multipliers.items() if is_own(name)},
    )


def _own_rows(sample: Sample, keys: list[str]) -> Sample:
    rows = [row for row in zip(*(sample[key] for key in keys), strict=True) if any(row)]
    return {key: [row[place] for row in rows] for place, key in enumerate(keys)}
