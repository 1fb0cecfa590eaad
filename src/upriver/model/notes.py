"""The words beside a value. Few differ, so rows hold them by a number, local to the process."""

import json
import threading
from typing import NamedTuple

from upriver.model.readings import Flag


class Words(NamedTuple):
    reason: str | None = None
    code: str | None = None
    tests: str | None = None  # a JSON object of each check's own flag


NO_WORDS = 0

_words = [Words()]
_numbers = {Words(): NO_WORDS}
_lock = threading.Lock()


def number_of(words: Words) -> int:
    with _lock:
        if words not in _numbers:
            _numbers[words] = len(_words)
            _words.append(words)
        return _numbers[words]


def words_of(number: int) -> Words:
    return _words[number]


# Reasons are stored as one text, in which users' words may look like the built-in reasons.
# Only the functions below tell them apart.


def says_conflict(words: Words) -> bool:
    """Whether a flagged row that shares its time with another is in conflict with it."""
    reasons = (words.reason or "").split("; ")
    # A person's flag settles a conflict, so after one the word can only be hers.
    return "conflict" in reasons and not any(_is_from(r, words, "flag") for r in reasons)


def says_uncalibrated(words: Words) -> bool:
    """Whether a null row is so for want of a calibration."""
    for reason in (words.reason or "").split("; "):
        if _is_from(reason, words, "mask", "warmup", "deleted"):  # That made it null first.
            return False
        if reason == "uncalibrated":
            return True
    return False


def _is_from(reason: str, words: Words, *labels: str) -> bool:
    """Whether a rule with one of these labels gave the reason, and not a check of that name."""
    if reason.partition(": ")[0] not in labels:
        return False
    return json.loads(words.tests or "{}").get(reason) not in (Flag.SUSPECT, Flag.FAIL)
