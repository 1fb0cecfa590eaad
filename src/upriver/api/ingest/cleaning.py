"""Copies a file without the passwords in it, or refuses it where that could damage it."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from upriver.decode import formats
from upriver.decode.decoder import HEAD_BYTES
from upriver.decode.secrets import (
    OVERLAP,
    Cleaner,
    as_utf_8,
    control_bytes,
    from_utf_8,
    holds_secrets,
    may_hold_secrets,
    utf_16_of,
)
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import InputError
from upriver.model.records import Opener

_BLOCK, LONGEST_CLEANED_LINE = 2**20, 64 * 2**20
_STRAY_BYTES = 0.01  # the share of control bytes at which a log of forms is taken for binary


class MayHoldSecretsError(Exception):
    """A file is worth a closer look. Few are."""


def blocks_of(open_file: Opener) -> Iterator[bytes]:
    with open_file() as file:
        yield from iter(partial(file.read, _BLOCK), b"")


def may_need_cleaning(head: bytes) -> bool:
    """Tells whether a file's start shows that it is worth a closer look."""
    return head.startswith(b"PAR1") or may_hold_secrets([head])


def screen_for_secrets(open_file: Opener, passed: int) -> int:
    """Raises MayHoldSecretsError unless a quick search clears what follows the `passed` bytes.

    Returns where the search ended.
    """
    with open_file() as file:
        file.seek(max(passed - OVERLAP, 0))
        if may_hold_secrets(iter(partial(file.read, _BLOCK), b"")):
            raise MayHoldSecretsError
        return file.tell()


def write_cleaned(
    open_file: Opener, target: Path, name: str, format: str | None, device_column: str | None
) -> bool:
    """Writes a file to `target` without its passwords. Returns False if it holds none.

    Raises InputError if they cannot be removed without a risk to the readings.
    """
    with open_file() as file:
        head = file.read(HEAD_BYTES)
    if head.startswith(b"PAR1") and holds_secrets(_parquet_text(open_file)):
        raise cannot_clean(name)
    # Most files end here, which saves detecting their format.
    if not may_hold_secrets(blocks_of(open_file)):
        return False
    if holds_secrets(_workbook_text(head, open_file)):
        raise cannot_clean(name)
    utf_16 = utf_16_of(head)
    cleaner = Cleaner(format or formats.detect(b"".join(as_utf_8([head], utf_16))))
    if not cleaner.may_hold(blocks_of(open_file)):
        return False

    allowed = _STRAY_BYTES if cleaner.expects_secrets and not head.startswith(b"PAR1") else 0
    blocks = as_utf_8(blocks_of(open_file), utf_16)
    if any(control_bytes(block) > allowed * max(len(block), 1) for block in blocks):
        if holds_secrets(blocks_of(open_file)):
            raise cannot_clean(name)
        return False

    with target.open("wb") as cleaned:
        for lines in _whole_lines(as_utf_8(blocks_of(open_file), utf_16)):
            cleaned.write(from_utf_8(cleaner.clean(lines), utf_16))
    if cleaner.may_have_left_secrets:
        raise InputError(
            "it was not stored, since it holds station passwords that cannot be told from the "
            "data around them; in a copy, delete them or put their cells in quotes, and send that",
            file=name,
        )
    if device_column and cleaner.has_overwritten(device_column):
        raise InputError(
            f"it was not stored, since {device_column} holds station passwords, which cannot "
            "name devices; in a copy, add a column of the stations' names, and send that",
            file=name,
        )
    return cleaner.has_changed


def cannot_clean(name: str) -> InputError:
    return InputError(
        "it was not stored, since it holds station passwords that cannot be removed in this "
        "kind of file; unpack it or export it as text, and send that",
        file=name,
    )


def _parquet_text(open_file: Opener) -> Iterator[bytes]:
    """Yields a Parquet file's text cells as JSON, since compression hides them in its bytes."""
    from upriver.decode.parquet_batches import batches  # PyArrow's reader takes long to load.

    with open_file() as file, suppress(InputError):  # Its decoder reports a damaged file.
        names: list[str] = []  # A column may hold a password only beside certain others.
        for batch in batches(file.read(), only_text=True):
            names += [name for name in batch.columns if name not in names]
            yield f"{json.dumps(names)}\n{batch.write_ndjson()}".encode()


def _workbook_text(head: bytes, open_file: Opener) -> Iterator[bytes]:
    """Yields any `.xls` file's sheets as text, since its bytes keep names and cells apart."""
    from upriver.decode.spreadsheetml import XmlWorkbook
    from upriver.decode.xls import OldWorkbook

    kind = next((kind for kind in (OldWorkbook, XmlWorkbook) if kind.recognises(head)), None)
    if kind is None:
        return
    reader = kind({}, FormatSettings(), None)
    with suppress(InputError):  # Its decoder reports a damaged file.
        for block in blocks_of(open_file):
            list(reader.feed(block))
        yield from (text for text, _ in reader.tables())


def _whole_lines(blocks: Iterable[bytes]) -> Iterator[bytes]:
    """Regroups blocks so that each ends at the end of a line."""
    rest = b""
    for block in blocks:
        end = max(block.rfind(b"\n"), block.rfind(b"\r")) + 1
        if end:
            yield rest + block[:end]
            rest = b""
        rest += block[end:]
        if len(rest) > LONGEST_CLEANED_LINE:
            raise InputError("a line is longer than the limit of 64 MiB")
    yield rest
