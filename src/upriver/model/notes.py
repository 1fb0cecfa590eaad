"""The words beside a value. Few differ, so rows hold them by a number, local to the process."""

import threading
from typing import NamedTuple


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
