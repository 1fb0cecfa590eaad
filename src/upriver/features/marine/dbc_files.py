"""Reads the DBC file that a `decode` rule names with `dbc_file`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from upriver.features.marine.decode.can import check_signals
from upriver.model.errors import InputError
from upriver.model.mappings import SignalMapping
from upriver.model.text import read_text


def embed_dbc(typed: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """Puts the file's text into the rule, which must mean the same when the file is gone."""
    keys = dict(typed)
    name = keys.pop("dbc_file")
    if "dbc" in keys or not (isinstance(name, str) and name.isprintable()):
        raise InputError("give either `dbc_file`, a file's name, or `dbc`, its text")
    try:
        keys["dbc"] = read_text(folder / name)
    except OSError as error:
        raise InputError(f"cannot read {folder / name}: {error.strerror}") from None
    try:
        signals = TypeAdapter(list[SignalMapping]).validate_python(keys.get("signals", []))
    except ValidationError:
        return keys  # Parsing the rule explains this better.
    check_signals(keys["dbc"], signals)
    return keys
