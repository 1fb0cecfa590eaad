"""Judges a last line that has no line ending, by the last cells of the rows before it."""

import re
from collections.abc import Sequence

from upriver.decode.table.found import is_value

RECENT_LINES = 30  # that a last line is compared with

_OPEN_END = re.compile(r"[-+]?(\d+[.,]|[\d.,]+[eE][-+]?)|[-+]")


def seems_cut(cell: str, earlier: Sequence[str]) -> bool:
    """Tells whether a cell looks like the beginning of one like those before it."""
    if not cell:
        return bool(earlier) and all(earlier)
    earlier = [each for each in earlier if each]
    if cell in earlier or cell.endswith('"'):
        return False
    if not re.search(r"\d", cell) or _OPEN_END.fullmatch(cell):
        return bool(_OPEN_END.fullmatch(cell)) or any(each.startswith(cell) for each in earlier)
    forms = [_form(each) for each in earlier if re.search(r"\d", each)]
    own = _form(cell)
    longer = sum(
        _continues(form, own) or _continues(_decimals(form), _decimals(own)) for form in forms
    )
    # Many programs leave out zeros at the end, so a number with a decimal gets more credit.
    return bool(longer) and (longer == len(forms) if _decimals(own) else 2 * longer > len(forms))


def is_plainly_whole(cell: str, earlier: Sequence[str]) -> bool:
    """Tells whether a cell's closing quote or its decimals show that it is complete."""
    before = [_decimals(_form(each)) for each in earlier if is_value(each)]
    return cell.endswith('"') or (
        len(before) >= 3 and set(before) == {_decimals(_form(cell))} != {""}
    )


def _form(cell: str) -> str:
    """Returns a cell with zeros for its digits, and without a sign: `00.000` for -12.345."""
    return re.sub(r"[-+\d]", "0", cell.strip().lstrip("+-"))


def _decimals(form: str) -> str:
    return re.sub(r"^[^.,]*", "", form)


def _continues(whole: str, start: str) -> bool:
    return whole != start and whole.startswith(start)
