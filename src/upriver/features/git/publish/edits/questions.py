"""Asks which version a file was edited from, and reads the answers in commit messages."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Literal

from upriver.clients.git import GitCommit
from upriver.features.git.publish.difference import SheetDifference
from upriver.features.git.publish.edits.effects import effect_of
from upriver.features.git.publish.edits.origins import CommittedFile, StartVersion
from upriver.features.git.publish.values import DeviceValues
from upriver.features.git.publish.versions import Versions
from upriver.model.errors import InputError
from upriver.model.times import format_time
from upriver.model.wording import plural

_KEEP, _DROP, _FROM = "Keep newer data in {}", "Drop newer data from {}", "Edited {} from {}"
_COMMAND = '`git commit --allow-empty -m "{}"`'
_OFFERED = 5

Answer = Literal["keep", "drop"] | StartVersion


class UnknownStartError(InputError):
    """Asks what was meant by a file that undoes later changes.

    `kept` are the edits if the newer data is kept. `starts` are other versions that it may come
    from.
    """

    def __init__(
        self,
        committed: CommittedFile,
        kept: SheetDifference,
        starts: Sequence[StartVersion],
        values: DeviceValues,
    ) -> None:
        name, whole = committed.name, committed.changes
        rows = (whole.deleted - kept.deleted) | (whole.added - kept.added)
        cells = whole.cells.keys() - kept.cells.keys()
        self.times = rows | {time for time, _ in cells}
        keeping, dropping = (effect_of(committed, one, values) for one in (kept, whole))
        dropping.unseen.update(keeping.unseen & dropping.cells.keys())
        cells -= keeping.cells.keys()  # No answer keeps these.
        since = f" from {format_time(min(self.times))} on" if self.times else ""
        what = _listed((len(rows), "row"), (len(cells), "value")) or "a column"
        others: list[StartVersion] = []
        for start in starts:
            if start.changes not in (kept, whole, *(other.changes for other in others)):
                others.append(start)
        offers = "".join(
            f' Say "{_FROM.format(name, start.commit[:10])}" if the copy ended at '
            f"{format_time(start.sheet.span.stop - 1)} "
            f"({effect_of(committed, start.changes, values)})."
            for start in others[:_OFFERED]
        )
        super().__init__(
            f"it undoes later changes ({what}{since}), as an edit of an older copy would. "
            f"To keep them, push {_COMMAND.format(_KEEP.format(name))} ({keeping}). "
            f'If undoing them was meant, say "{_DROP.format(name)}" ({dropping}).{offers} '
            f"For any other copy, name the commit that it came from: "
            f"{_FROM.format(name, 'COMMIT')}"
        )


def answer_in(commit: GitCommit, versions: Versions, committed: CommittedFile) -> Answer | None:
    """Returns the answer in a commit's message. An id that names no version of the file is none."""
    name, message = committed.name, commit.message
    if _KEEP.format(name) in message:
        return "keep"
    if _DROP.format(name) in message:
        return "drop"
    named = re.search(_FROM.format(re.escape(name), "([0-9a-f]{4,40})"), message)
    if named and (found := versions.repository.resolve(named[1])):
        with suppress(InputError):
            if len(older := versions.at(name, found)):
                return committed.edited_from(found, older)
    return None


def _listed(*counts: tuple[int, str]) -> str:
    return " and ".join(plural(count, noun) for count, noun in counts if count)
