"""Switches for the cache of summaries."""

from contextlib import contextmanager

import pytest

from upriver.api.problems import fleet
from upriver.engine import levels
from upriver.engine.summaries import cache, memos


def small_summaries(monkeypatch):
    """Makes a few hundred rows enough for several pages, tiers and windows."""
    monkeypatch.setattr(cache, "FEWEST_ROWS", 1)
    monkeypatch.setattr(cache, "PAGE_ENTRIES", 32)
    monkeypatch.setattr(cache, "_ROWS_AN_ENTRY", 1)
    monkeypatch.setattr(cache, "_ROWS_A_FINER_ENTRY", 64)
    monkeypatch.setattr(levels, "WINDOW_ROWS", 1500)
    monkeypatch.setattr(fleet, "WORTH_SAVING", 0)


@contextmanager
def without_summaries():
    """Answers from the rows alone, in one window."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(cache, "FEWEST_ROWS", 2**62)
        patch.setattr(levels, "WINDOW_ROWS", 2**24)
        patch.setattr(memos, "load_memo", lambda *_: None)
        yield


def pages_of(workspace):
    """Returns the bytes of each saved page, by its path."""
    return {path: path.read_bytes() for path in workspace.path.glob("store/summaries/*")}
