"""What the words mean by which a file qualifies its readings, such as `bad`, `e` or `<`."""

import re
from functools import lru_cache

from upriver.model.notes import ESTIMATED, GREATER, LESS, Note, Reason, ReasonKind, combined
from upriver.model.readings import Flag

LONGEST_WORD = 60  # A longer cell is a remark, of which only the start is kept.

_VERDICTS = {
    Flag.GOOD: {"good", "ok", "okay", "pass", "passed", "valid", "accepted"},
    Flag.NOT_EVALUATED: {"not evaluated", "unchecked", "none", "na", "n/a", "nan", "null", "-"},
    Flag.SUSPECT: {
        "suspect", "suspicious", "questionable", "doubtful", "dubious", "uncertain", "poor",
        "probably bad",
    },
    Flag.FAIL: {
        "bad", "fail", "failed", "reject", "rejected", "invalid", "erroneous", "error", "wrong",
        "unusable",
    },
}  # fmt: skip
_FLAG_OF = {word: flag for flag, words in _VERDICTS.items() for word in words}
_ESTIMATES = {"e", "est", "estimate", "estimated"}
_BOUND_OF = dict.fromkeys(("<", "≤", "<=", "lt", "lessthan", "less than"), LESS)
_BOUND_OF |= dict.fromkeys((">", "≥", ">=", "gt", "greaterthan", "greater than"), GREATER)

# Codes are apart by punctuation, or by spaces if all are as short as USGS's: `P Ice`, `A:e`.
_PUNCTUATION = re.compile(r"[,:;|]")
_SHORT_CODES = re.compile(r"\S( +\S{1,3})+")


def verdict_of(word: str) -> Flag | None:
    """Returns the flag that a word stands for, or None if it judges nothing.

    A phrase such as `rejected by the lab` doubts as its first word does.
    """
    plain = " ".join(word.casefold().replace("_", " ").split())
    if plain in _FLAG_OF:
        return _FLAG_OF[plain]
    first = _FLAG_OF.get(re.split(r"\W", plain, maxsplit=1)[0])
    return first if first in (Flag.SUSPECT, Flag.FAIL) else None


def is_doubting(word: str) -> bool:
    """Tells whether a word says that a reading is suspect or has failed."""
    return verdict_of(word) in (Flag.SUSPECT, Flag.FAIL)


@lru_cache(maxsize=4096)
def read_words(cell: str) -> tuple[Flag, Note]:
    """Returns the flag and the note that a source's words give a reading."""
    qualifiers: set[str] = set()
    flags, reasons = set[Flag](), []
    for word in _words_in(cell):
        if flag := verdict_of(word):
            flags.add(flag)
        if is_doubting(word):
            reasons.append(Reason(ReasonKind.SOURCE, f"source: {word}"))
        if is_doubting(word) or not flag:
            qualifiers.add(_BOUND_OF.get(word.casefold().replace("_", " "), word))
        if word.casefold() in _ESTIMATES:
            qualifiers.add(ESTIMATED)
    note = combined([Note(qualifiers=frozenset(qualifiers))])._replace(reasons=tuple(reasons))
    return max(flags - {Flag.NOT_EVALUATED}, default=Flag.NOT_EVALUATED), note


def _words_in(cell: str) -> list[str]:
    words = []
    for part in filter(None, map(str.strip, _PUNCTUATION.split(cell))):
        words += part.split() if _SHORT_CODES.fullmatch(part) else [part[:LONGEST_WORD]]
    return [*dict.fromkeys(words)]
