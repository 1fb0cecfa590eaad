"""The base of text formats whose header lists the columns in a form of its own."""

from collections.abc import Iterator
from dataclasses import replace

from upriver.decode.table.found import FoundTable
from upriver.decode.table.layout import Header
from upriver.decode.table.profile import Profile
from upriver.decode.table.text import TextTable
from upriver.model.errors import InputError


class DescribedTable(TextTable):
    """A table of which `declared` gives the columns and the first row.

    Nothing else is read into the lines above it, which may be any prose.
    """

    takes_older_files = False

    @classmethod
    def tables(cls, lines: list[str], known: Profile) -> Iterator[tuple[FoundTable, Header | None]]:
        for found, header in super().tables(lines, known):
            yield replace(found, preamble=[]), header


def numbers_in(words: list[str], count: int, what: str) -> list[float]:
    """Returns a header's list of one number for each column. Raises if it is anything else."""
    try:
        numbers = [float(word) for word in words]
    except ValueError:
        numbers = []
    if len(numbers) != count or any(abs(number) > 1e300 for number in numbers):
        raise InputError(f"the header's {what} is not a list of {count} numbers")
    return numbers
