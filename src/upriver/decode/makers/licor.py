"""LI-COR's soil flux systems."""

from upriver.decode.table.profile import Profile
from upriver.decode.table.text import TextTable


class Li8100(TextTable):
    """Reads a LI-COR LI-8100's records of type 1. Types 2 to 4 are a fit, a mean and a range."""

    signature = r"^Type\tEtime\tDate\t"
    profile = Profile(separator="\t", time_column=["Date"], keep_rows={"Type": ["1"]})
