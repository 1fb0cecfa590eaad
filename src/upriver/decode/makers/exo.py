"""YSI EXO sondes, as exported by KOR."""

import re

from upriver.decode.table.labels import plain_labels
from upriver.decode.table.layout import Header, Label
from upriver.decode.table.text import TextTable

_UNIT = re.compile(
    r" (°[CF]?|% ?\w*|[µμum]S/cm|[µμum]g/L|[RQ][FS]U|"
    r"[FN][NT]U|psu|ppt|psi [ag]|m|ft|m?V|volt|mmHg)$",
    re.I,
)
# Newer exports have their headings in capitals.
_IN_CAPITALS = {
    unit.upper().replace("\u039c", "µ"): unit
    for unit in ("µS/cm", "mS/cm", "mg/L", "µg/L", "ppt", "psi a", "m", "ft", "mV", "volt", "mmHg")
}


class Exo(TextTable):
    """Reads a KOR export, with each sensor's serial number from the line above the names."""

    signature = r"(?i)^\W{0,4}Kor\w* MEASUREMENT DATA|SENSOR SERIAL NUMBER:"
    about_line = "SENSOR SERIAL NUMBER:"
    other_lines = "MEAN VALUE:|STANDARD DEVIATION:|FILE CREATED:"

    @classmethod
    def label(cls, header: Header) -> list[Label]:
        labels = plain_labels(header.names)
        for index, label in enumerate(labels):
            serial = "".join(header.about[index : index + 1])
            unit = _UNIT.search(label.channel)
            label.serial = serial if serial and not serial.endswith(":") else None
            label.unit = _IN_CAPITALS.get(unit[1], unit[1]) if unit else None
        return labels
