"""Acknowledges problems. That changes no value, so it is a bookmark and not a commit."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace

from upriver.api.problems.problem import Acknowledgement, OpenProblem
from upriver.engine.engine import Engine
from upriver.engine.snapshot import Snapshot
from upriver.model import computer_clock
from upriver.model.errors import InputError, NotFoundError, nearest
from upriver.model.rules import matches
from upriver.model.times import SECOND, format_time

_BOOKMARK = "acknowledged problems", "acknowledged"  # with a page for each, so writers never clash


def read_acknowledgements(snapshot: Snapshot) -> dict[str, Acknowledgement]:
    """Returns the acknowledgements, by the id of their problem."""
    pages = snapshot.bookmark_pages(*_BOOKMARK)
    return {problem: Acknowledgement(**json.loads(page)) for problem, page in pages.items()}


def acknowledge(
    engine: Engine, problems: list[OpenProblem], ids: Sequence[str], reason: str | None
) -> list[OpenProblem]:
    """Acknowledges the problems that some ids or globs name, and returns them."""
    now = format_time(computer_clock.now() // SECOND * SECOND)
    given = [
        (problem, Acknowledgement(engine.author, now, reason, problem.observed))
        for problem in _named(problems, ids)
    ]
    pages = {problem.id: json.dumps(asdict(word)).encode() for problem, word in given}
    engine.require_writable()
    engine.bookmarks.put(*_BOOKMARK, None, pages)
    return [replace(problem, acknowledged=word) for problem, word in given]


def unacknowledge(
    engine: Engine, problems: list[OpenProblem], ids: Sequence[str]
) -> list[OpenProblem]:
    """Takes back the acknowledgements of the problems that some ids or globs name."""
    chosen = _named(problems, ids)
    engine.require_writable()
    forget_acknowledgements(engine, (problem.id for problem in chosen))
    return [replace(problem, acknowledged=None) for problem in chosen]


def forget_acknowledgements(engine: Engine, ids: Iterable[str]) -> None:
    engine.bookmarks.put(*_BOOKMARK, None, dict.fromkeys(ids))


def _named(problems: list[OpenProblem], ids: Sequence[str]) -> list[OpenProblem]:
    if not ids:
        raise InputError("name a problem by its id, such as stale:buoy")
    by_id, chosen = {problem.id: problem for problem in problems}, dict[str, OpenProblem]()
    for given in ids:
        found = [given] if given in by_id else [name for name in by_id if matches([given], name)]
        if not found:
            raise NotFoundError(f"there is no problem {given!r:.200} now{nearest(given, by_id)}")
        chosen |= {name: by_id[name] for name in found}
    return [*chosen.values()]
