"""What the core asks of a feature that turns files into products instead of readings."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from upriver import registries
from upriver.model.commits import Commit, StoredRule
from upriver.model.products import EventEffect, Refused
from upriver.model.records import Origin, Record
from upriver.model.registry import Hooks

if TYPE_CHECKING:
    from upriver.engine.engine import Engine
    from upriver.engine.snapshot import Snapshot
    from upriver.engine.transaction import Transaction


@dataclass
class FinishedProducts:
    """The outcome of making the products that waited."""

    commit: int | None = None  # the last one
    summary: str = ""
    warnings: list[str] = field(default_factory=list)
    # By stream: the event that its file gave, and why the file was refused.
    files: dict[int, tuple[str | None, str | None]] = field(default_factory=dict)


@dataclass
class ProductUndo:
    """What an undo must do differently for the sake of products."""

    kept: dict[str, str] = field(default_factory=dict)  # records that stay in, and why
    abandoned: list[Record] = field(default_factory=list)  # earlier records to leave out too
    has_withdrawn: bool = False


@dataclass
class Rebuilt:
    """The outcome of making products again and comparing them."""

    compared: int = 0
    problems: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)


class ProductMaker(ABC):
    """A feature that makes products.

    They are slow to make, so they follow their file in commits of their own. Methods that take an
    engine are called outside any transaction, and may be killed and repeated.
    """

    formats: Collection[str]  # of the files that it takes

    @abstractmethod
    def is_always_new(self, path: Path, origin: Origin) -> bool:
        """Tells whether a file must be stored even if the same bytes came before."""

    @abstractmethod
    def finish(
        self, engine: "Engine", streams: Sequence[int] | None = None, *, retry: Collection[int] = ()
    ) -> FinishedProducts:
        """Makes the products that wait, of all files or of some. Refusals in `retry` wait again."""

    @abstractmethod
    def withdraw_orphans(self, transaction: "Transaction") -> None:
        """Withdraws the products whose input the transaction's rules have taken away."""

    @abstractmethod
    def effects(self, snapshot: "Snapshot", commit: int) -> list[EventEffect]:
        """Tells what a commit did, or a transaction does, to the products from before it."""

    @abstractmethod
    def can_undo(self, commit: Commit) -> bool:
        """Tells whether `undo` can take back a commit that wrote no rule and stored no file."""

    @abstractmethod
    def outlasts_undo(self, revision: StoredRule, written_with: Sequence[StoredRule]) -> bool:
        """Tells whether a rule must stay when the commit that wrote it is undone."""

    @abstractmethod
    def undo(
        self, transaction: "Transaction", undone: Commit, records: list[Record]
    ) -> ProductUndo:
        """Takes back a commit's products, once its rules have been put back."""

    @abstractmethod
    def refused(self, snapshot: "Snapshot") -> list[Refused]:
        """Lists the files that gave no product and still need attention."""

    @abstractmethod
    def waiting(self, snapshot: "Snapshot") -> int:
        """Counts the products that `finish` would make."""

    @abstractmethod
    def rebuild(self, engine: "Engine") -> Rebuilt:
        """Makes the standing products again, without storing them, and compares."""


PRODUCT_MAKERS = Hooks[ProductMaker](registries.PRODUCT_MAKERS)
