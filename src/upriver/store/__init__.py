"""The store: the journal, rules and commits, and the readings and values derived from them."""

from upriver.store.store import Store

__all__ = ["Store"]
