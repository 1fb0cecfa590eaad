"""Checks that a table's names read as a heading, however they were found.

A setting, a row of units or the lower half of a heading can have the table's width by chance. The
names that it gives then say little, while another line above the table is left unused.
"""

import re
from collections import Counter
from collections.abc import Sequence

from upriver.decode.table.found import JUDGED_CELLS, FoundTable, Row, looks_like_units
from upriver.decode.table.layout import Header, Label, Shape
from upriver.model.errors import InputError

_CAPTION = re.compile(r"\W*\w[\w /()-]{0,40}:\s+\S")  # as in `Time zone: local`
_NEARBY_LINES = 3
_NUMBER_ADDED = re.compile(r" \(\d+\)$")
_ONE_WORD = re.compile(r"[(\[].*[)\]]|deg \w+|[^\s(\[_]+")  # `Temp (°C)` is more than a unit.


def refuse_unlikely_names(
    found: FoundTable, header: Header, labels: Sequence[Label], shape: Shape, lines: Sequence[str]
) -> None:
    """Raises if the names are those of a line that is probably not the table's heading."""
    if found.is_given:
        return
    if _is_setting(header.joined or header.names, lines[: found.data[0].line - 1]):
        raise InputError(
            f"the columns would be named by {' '.join(header.names)[:80]!r}, which reads as a "
            "setting",
            line=next(iter(header.lines), None),
            code="unlikely_names",
            advice="name each column with {columns}, or give the header's lines with {header_rows}",
            setting="columns",
        )
    if not header.lines or shape.long or shape.crosstab:
        return
    channels = [label for label in labels if shape.is_channel(label.key) and not label.skip]
    vague = _vague([label.key for label in channels], has_units=bool(header.units))
    if not vague or 2 * len(vague) < len(channels):
        return
    first = min(header.lines)
    for row in reversed(found.preamble):
        if first - _NEARBY_LINES <= row.line < first and _could_name(row, lines, len(channels)):
            # A line with another separator cannot be joined to the header.
            joined = [[row.line, *header.lines]] if row.filled > 1 else []
            raise InputError(
                f"names such as {vague[-1]!r} do not say what their columns hold, and this line "
                "may belong to the header",
                line=row.line,
                code="unlikely_names",
                advice="name each column with {columns}, or give the header's lines with {choices}",
                setting="header_rows",
                choices=[*joined, header.lines],
            )


def _is_setting(names: Sequence[str], above: Sequence[str]) -> bool:
    """Tells whether the names are a caption and its value, from a list of such lines."""
    if not any(name.endswith(":") for name in names[:3]) or names[-1].endswith(":"):
        return False
    settings = [re.sub(" +", " ", line[:2000]) for line in above if _CAPTION.match(line)]
    # In a heading such as `Time:,a,b`, a sign parts the names, and not a space.
    return len(settings) > 1 and any(" ".join(names[:2]) in line for line in settings)


def _vague(keys: Sequence[str], *, has_units: bool) -> list[str]:
    """Returns the names that are only a unit, or that only an added number tells apart."""
    bare = [_NUMBER_ADDED.sub("", key) for key in keys]
    counts = Counter(bare)
    return [
        key
        for key, name in zip(keys, bare, strict=True)
        if counts[name] > 1 or (not has_units and _is_unit(name))
    ]


def _is_unit(name: str) -> bool:
    """Tells whether a name is only a unit. One letter, as `T` or `h`, is as often a quantity."""
    is_one_word = len(name) > 1 and _ONE_WORD.fullmatch(name)
    return bool(is_one_word) and looks_like_units([name], is_below_names=True)


def _could_name(row: Row, lines: Sequence[str], channels: int) -> bool:
    """Tells whether a line has cells enough to name the channels, and is no setting or title."""
    line = lines[row.line - 1][:2000]
    cells = [*filter(None, re.split(r" *[,;\t|] *| {2,}", line.strip("#% ")))]
    fewest = max(4 if _CAPTION.match(line) else 3, channels / 2)
    return len(cells) >= fewest and not looks_like_units(cells[:JUDGED_CELLS])
