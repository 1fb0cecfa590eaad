"""The text of an alert."""

import socket
from collections import Counter
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from upriver.api.alerts.ledger import TrackedProblem
from upriver.clients.notifications import Tone
from upriver.model.wording import plural

_MOST_LINES, _LONGEST_LINE, _LONGEST_TITLE = 100, 400, 120


class AlertText(NamedTuple):
    """One message. Its body stands alone, since some services show no title."""

    title: str
    body: str
    tone: Tone


def of_problems(folder: Path, problems: Collection[TrackedProblem], *, ended: bool) -> AlertText:
    """Words the beginning, or the end, of some problems."""
    lines = [_line(problem) for problem in [*problems][:_MOST_LINES]]
    if len(problems) > _MOST_LINES:
        rest = Counter(problem.label for problem in [*problems][_MOST_LINES:])
        lines.append("And " + ", ".join(f"{n:,} more: {label}" for label, n in rest.items()))
    what = (
        _plain(next(iter(problems)).summary)
        if len(lines) == 1
        else plural(len(problems), "problem")
    )
    is_alarm = any(problem.level == "alarm" or problem.is_urgent for problem in problems)
    tone: Tone = "success" if ended else "failure" if is_alarm else "warning"
    title = f"{_gateway(folder)}: {'Resolved: ' if ended else ''}{what}"
    return AlertText(title[:_LONGEST_TITLE], "\n".join(lines), tone)


def of_test(folder: Path, name: str) -> AlertText:
    body = f"This is a test. Alerts to {_plain(name)} arrive here."
    return AlertText(f"{_gateway(folder)}: Test", body, "info")


def _line(problem: TrackedProblem) -> str:
    text = _plain(problem.summary)[:_LONGEST_LINE]
    since = f"{problem.since[:19]}Z" if problem.since else ""
    if since and since not in text:
        text += f" (since {since})"
    if problem.ended is None:
        return text
    return (
        f"Resolved: {text}"
        if problem.stage == "told"
        else f"Resolved before it could be sent: {text}"
    )


def _gateway(folder: Path) -> str:
    return _plain(f"{folder.resolve().name} on {socket.gethostname()}")


def _plain(text: str) -> str:
    """Puts text on one line, so that a name from a file can forge no header and no other line."""
    return " ".join("".join(c if c.isprintable() else " " for c in text).split())
