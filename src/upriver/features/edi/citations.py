"""Finds the commits that a workspace's packages cite. Release 0.1.0 kept no record of them."""

import re
from collections.abc import Iterator

from upriver.engine.snapshot import Snapshot
from upriver.model.commits import Citation
from upriver.model.times import format_time

_PLACES = ("*/eml.xml", "*/*/eml.xml", "*/*/*/eml.xml")
_CITED = re.compile(r"as of commit (\d{1,15}) of its workspace, made at (\S+Z)")


def cited_by_packages(snapshot: Snapshot) -> Iterator[Citation]:
    """Yields the commit of each package in the workspace's folder that was built from it."""
    for path in (path for place in _PLACES for path in sorted(snapshot.path.glob(place))):
        if cited := _CITED.search(path.read_text("utf_8", errors="replace")):
            commit = int(cited[1])
            if (
                0 < commit <= snapshot.number
                and format_time(snapshot.commit(commit).time) == cited[2]
            ):
                yield Citation("archive", str(path.parent.relative_to(snapshot.path)), commit)
