"""PME miniDOT oxygen loggers: the daily files, and the file that joins them."""

from upriver.decode.table.layout import Header, Label
from upriver.decode.table.profile import Profile
from upriver.decode.table.text import TextTable


class MiniDot(TextTable):
    """Reads a miniDOT file by its Unix time."""

    signature = r"MiniDOT Logger|^OS REV:.*Sensor Cal"
    about_line = r"\b\d{4}-\d{6}\s*$"
    other_lines = "OS REV:"
    # The column headed "Standard Time" follows daylight saving; only Unix time can be trusted.
    profile = Profile(time_column=("Time (sec)", "Unix Timestamp"))

    @classmethod
    def label(cls, header: Header) -> list[Label]:
        labels = super().label(header)
        for label in labels:
            label.serial = header.about[0].split()[-1] if header.about else None
            label.skip = label.key.endswith(("Time", "Zeit"))
        return labels
