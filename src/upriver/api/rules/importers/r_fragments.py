"""The R text in a FLARE maintenance log, rewritten in Upriver's expression language."""

import re
from collections.abc import Callable

from upriver.model.errors import InputError
from upriver.model.expressions import LONGEST_EXPRESSION

_CELL = r"\w+\[[^\[\]]*?,\s*(?:maintenance_cols|['\"](?P<quoted>[^'\"`]+)['\"])\s*\](?:\[Time\])?"
_DOLLAR = r"\w+\$(?P<named>[\w.]+)(?:\[Time\])?"
_TOKEN = re.compile(
    rf"(?P<column>{_CELL}|{_DOLLAR})|(?P<word>[A-Za-z_][\w.]*)|&&?|\|\|?|!(?!=)"
    r"|(?P<kept>\d+\.?\d*(?:[eE][-+]?\d+)?|\.\d+|<(?!-)=?|[>!=]=|[-+*/^(),> ])|."
)
_WORDS = {
    "abs": "abs", "sqrt": "sqrt", "exp": "exp", "log": "ln", "log10": "log10", "pmax": "max",
    "pmin": "min", "is.na": "is_missing", "&": " and ", "&&": " and ", "|": " or ", "||": " or ",
    "!": " not ",
}  # fmt: skip


def _check_length(fragment: str) -> None:
    if len(fragment) > LONGEST_EXPRESSION:
        raise InputError(f"the R code is longer than {LONGEST_EXPRESSION} characters")


def expression(fragment: str, resolve: Callable[[str], str]) -> str:
    """Translates an R expression. `resolve` gives the channel for a column's name."""

    def rewrite(token: re.Match[str]) -> str:
        if token["column"]:
            name = token["quoted"] or token["named"]
            return f"`{resolve(name)}`" if name else "value"
        if not token["kept"] and token[0] not in _WORDS:
            raise InputError(f"cannot translate {token[0]!r} in the R code {fragment!r}")
        return _WORDS.get(token[0], token[0])

    _check_length(fragment)
    return " ".join(_TOKEN.sub(rewrite, fragment).split())


def condition(fragment: str, resolve: Callable[[str], str]) -> str:
    """Translates the test in an R index such as `data[c(which(Time & data[,'x'] > 5)),`."""
    _check_length(fragment)
    inner = re.fullmatch(
        r"\w+\[\s*(?:c\(\s*which\((.*)\)\s*\)|which\((.*)\))\s*,[^\]]*\]?", fragment
    )
    test = (inner[1] or inner[2]) if inner else fragment
    return expression(re.sub(r"^\s*Time\s*&+|&+\s*Time\s*$", "", test), resolve)
