"""Judges a last line that has no line ending, by the last cells of the rows before it."""

import re
from collections.abc import Sequence

from upriver.decode.table.found import is_value

RECENT_LINES = 30  # that a last line is compared with

_RECENT_SIZES = 10
_NUMBER = re.compile(r"[-+]?[0-9]{1,20}([.,][0-9]+)?")
_CODE = re.compile(r"-[679]?99+(\.9*)?")  # for a missing value, which has a form of its own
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
    measured = [each for each in earlier if _NUMBER.fullmatch(each) and not _CODE.fullmatch(each)]
    if measured and _NUMBER.fullmatch(cell):
        return _is_cut_number(cell, measured)
    forms = [_form(each) for each in earlier if re.search(r"\d", each)]
    own = _form(cell)
    longer = sum(
        _continues(form, own) or _continues(_decimals(form), _decimals(own)) for form in forms
    )
    # Many programs leave out zeros at the end, so a number with a decimal gets more credit.
    return bool(longer) and (longer == len(forms) if _decimals(own) else 2 * longer > len(forms))


def _is_cut_number(cell: str, earlier: Sequence[str]) -> bool:
    """Tells whether a number lacks decimals that all others have, or digits that their size needs.

    After 102 and 105, 98 is whole and 10 is not.
    """
    own = _decimals(_form(cell))
    if all(len(_decimals(_form(each))) > len(own) for each in earlier):
        return True
    sizes = [abs(float(each.replace(",", "."))) for each in earlier[-_RECENT_SIZES:]]
    sizes, size = [*filter(None, sizes)], abs(float(cell.replace(",", ".")))
    if own or not sizes or not size:
        return False
    digits = [len(str(int(each))) - len(str(int(size))) for each in sizes]
    if 0 in digits or digits[-1] < 0:
        return False
    continued = (size + 0.5) * 10.0 ** digits[-1]
    return bool(abs(continued - sizes[-1]) < abs(size - sizes[-1]))


def is_plainly_whole(cell: str, earlier: Sequence[str]) -> bool:
    """Tells whether a cell is complete: by its closing quote, its decimals, or as a usual word."""
    if cell.isalpha() and {each for each in earlier if each.startswith(cell)} == {cell}:
        return True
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
