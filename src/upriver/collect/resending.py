"""What to make of an upload that broke off, and of the one that is sent in its place.

A logger that hears no success sends the same records again. Appended as they come, they would be
glued to the cut record, and in a binary file every record after it would be out of step.
"""

from typing import NamedTuple

COMPARED_BYTES = 16 * 2**20

_LEAST_MATCH_BYTES = 16  # Fewer may be the same by chance.
_HEADER_LINES = 5


class Overlap(NamedTuple):
    """How an upload joins the file that it continues."""

    completion: bytes = b""  # the rest of the file's cut line, which goes before the upload
    skip: int = 0  # how much of the upload's start the file has already


def is_text(data: bytes) -> bool:
    return b"\0" not in data


def ends_a_line(data: bytes) -> bool:
    return data.endswith(b"\n") and is_text(data)


def find_overlap(end: bytes, upload: bytes) -> Overlap:
    """Finds how an upload's start joins a file's end, which may be cut in mid-record."""
    if len(opening := upload[:_LEAST_MATCH_BYTES]) == _LEAST_MATCH_BYTES:
        at, view = end.find(opening), memoryview(upload)
        while at >= 0:
            if end.startswith(shared := view[: len(end) - at], at):
                return Overlap(skip=len(shared))
            at = end.find(opening, at + 1)
    cut = end[end.rfind(b"\n") + 1 :]
    if is_text(upload) and upload.startswith(cut):
        return Overlap(skip=len(cut))
    # A logger that sends its latest rows each time starts later than it did before.
    if is_text(upload) and (at := upload.find(b"\n" + cut)) >= 0:
        return Overlap(completion=upload[at + 1 + len(cut) : upload.find(b"\n", at + 1) + 1])
    return Overlap()


def lacks_header(start: bytes) -> bool:
    """Tells whether a file's start is too short to hold a logger's whole header.

    A logger leaves its header out once the file exists, so a file must not start with half of one.
    """
    return start.count(b"\n") < _HEADER_LINES
