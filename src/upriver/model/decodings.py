"""How far each stream has been decoded, and with what result."""

from typing import Any, NamedTuple


class Decoding(NamedTuple):
    """How far one stream has been decoded, and the state needed to carry on."""

    stream: int
    through_record: int
    decoder: str
    error: str | None
    zones: list[str]
    progress: dict[str, Any]


class FileTimes(NamedTuple):
    """How one file's times were read. `stop` ends its readings, and is None without any."""

    stream: int
    last_record: int
    stop: int | None
    decoder: str | None
    has_failed: bool
    needs_zone: bool
    zones: list[str]
