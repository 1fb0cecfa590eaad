"""Chunks: the rows of many tracks as one small Parquet file, and back again."""

import json
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from math import sqrt
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

# By way of `pyarrow.parquet`, every query would also load the clients of five file systems.
from pyarrow._parquet import FileMetaData, ParquetReader

from upriver.model.bundles import Bundle, runs_of
from upriver.model.rows import COLUMNS, Column, Rows, is_constant, notes_in
from upriver.model.spans import Span
from upriver.store.rows.notes import decode_note, encode_note

ROW_GROUP = 2**17  # the most rows in a row group
SHARED_GROUP = 2**14  # the rows in a group that short slices share
_MOST_DECIMALS = 12
_SAMPLE, _REPEATS_SAMPLE = 16, 2**11
_MISSING = 2**63 - 1  # Beyond any scaled number, and as bits a NaN.
_TYPES = {
    "text": pa.large_string(),
    "flag": pa.int8(),
    "repeats": pa.int8(),
    "note": pa.dictionary(pa.int32(), pa.large_string()),
}

# What reading a damaged file raises.
FAULTS = (OSError, pa.ArrowException, ValueError, LookupError, TypeError)

Decimals = list[int | None]  # of each slice in a row group


class RowGroup(NamedTuple):
    """A row group, whose values are still the integers that were stored, or `_MISSING`."""

    rows: Rows
    missing: Column  # the indices of the rows without a number

    def read_slice(self, first_row: int, count: int, decimals: int | None, span: Span) -> Rows:
        """Returns one slice's rows in a range."""
        times = self.rows.time[first_row : first_row + count]
        ends = times.searchsorted(span) + first_row
        rows = self.rows[slice(*ends.tolist())]
        if decimals is None:
            return rows.replace(value=rows.value.view(np.float64))
        numbers = rows.value.astype(np.float64)
        numbers /= 10.0**decimals
        numbers[self.missing[slice(*self.missing.searchsorted(ends))] - ends[0]] = np.nan
        return rows.replace(value=numbers)

    def read_slices(self, firsts: Column, counts: Column, decimals: Decimals) -> Rows:
        """Returns several whole slices, end to end."""
        rows = runs_of(self.rows, firsts, counts)
        numbers = rows.value / np.repeat([10.0 ** (places or 0) for places in decimals], counts)
        as_bits = np.repeat([places is None for places in decimals], counts)
        np.copyto(numbers, rows.value.view(np.float64), where=as_bits | (rows.value == _MISSING))
        return rows.replace(value=numbers)


def row_groups(bundle: Bundle, width_of: Callable[[int], int]) -> Iterator[Bundle]:
    """Divides rows into row groups, which short slices share.

    `width_of` tells how many tracks a track's device has.
    """

    def longest(track: int, rows: Rows) -> int:
        if rows.has_text:  # It takes several times a number's memory.
            return SHARED_GROUP
        # Long groups are quicker, but a query of a whole device holds one of each track.
        return max(SHARED_GROUP, int(ROW_GROUP * min(1, sqrt(2 / width_of(track)))))

    return bundle.divided(SHARED_GROUP, longest)


def encode(groups: Sequence[Bundle], *, as_format_1: bool = False) -> tuple[bytes, list[Decimals]]:
    """Returns a chunk's bytes, and each slice's decimals.

    A column with one value goes in the file's metadata. A repair needs `as_format_1` to make the
    very bytes that release 0.1.0 wrote.
    """
    import pyarrow.parquet as pq

    first, decimals = groups[0].rows.columns, list[Decimals]()
    constants = {
        name: _plain(name, first[name][0])
        for name in COLUMNS.keys() - {"time", "value"}
        if all(_is_all(group.rows.columns[name], first[name][0]) for group in groups)
    }
    names = [name for name in COLUMNS if name not in constants]
    is_listed = not as_format_1 and all(map(_repeats_long_numbers, groups))
    nullable = ("text",) if is_listed else ("value", "text")  # As bits, `_MISSING` needs no mark.
    schema = pa.schema(pa.field(n, _TYPES.get(n, pa.int64()), n in nullable) for n in names)
    sink = pa.BufferOutputStream()
    with pq.ParquetWriter(
        sink,
        schema,
        **_column_options(names, as_format_1, is_listed),
        write_statistics=False,
        write_page_checksum=True,
        store_schema=False,
        write_batch_size=SHARED_GROUP,
    ) as writer:
        text = json.dumps(constants, sort_keys=True)
        writer.add_key_value_metadata({"constants": text, "crc": _crc(text.encode(), names)})
        for group in groups:
            integers, places = (_as_bits if is_listed else _scaled)(group.rows.value, group.counts)
            decimals.append(places)
            columns = group.rows.columns | {"value": integers}
            arrays = [_to_arrow(name, columns[name], name in nullable) for name in names]
            writer.write_table(pa.Table.from_arrays(arrays, schema=schema), len(group))
    return sink.getvalue().to_pybytes(), decimals


def _column_options(names: list[str], as_format_1: bool, is_listed: bool) -> dict[str, Any]:
    """Chooses each column's encoding and compression. Values that are `listed` get a dictionary."""
    # Runs of one flag compress as well without a dictionary, and sooner.
    listed = [*_TYPES] if as_format_1 else ["text", "note", *["value"] * is_listed]
    compressed = [name for name in names if not (is_listed and name == "value")]
    numbers = (name for name in names if name not in _TYPES and name not in listed)
    return {
        "compression": {name: "zstd" if name in compressed else "none" for name in names},
        "compression_level": dict.fromkeys(compressed, 1),
        "use_dictionary": listed,
        "column_encoding": dict.fromkeys(numbers, "DELTA_BINARY_PACKED"),
    }


def _repeats_long_numbers(group: Bundle) -> bool:
    """Tells whether a group has few distinct numbers, and those with many digits.

    A calibration makes such numbers of a logger's. A dictionary nearly halves their room.
    """
    if len(group) < SHARED_GROUP or len(group.tracks) > 1:
        return False
    sample = group.rows.value[:: max(len(group) // _REPEATS_SAMPLE, 1)]
    sample = np.sort(sample[~np.isnan(sample)])
    some, factors = (
        sample[:: _REPEATS_SAMPLE // _SAMPLE, None],
        10.0 ** np.arange(_MOST_DECIMALS + 1),
    )
    with np.errstate(over="ignore"):
        if (np.rint(some * factors) / factors == some).all(axis=0).any():
            return False
    # A sample of s from n distinct numbers has about s² / 2n repeats.
    repeats = np.count_nonzero(sample[1:] == sample[:-1])
    return bool(len(sample) ** 2 < 2 * repeats * len(group) / 3)


def read_group(source: bytes | Path, row_group: int) -> RowGroup:
    with _opened(source) as (file, columns):
        table = file.read_row_group(row_group, use_threads=False)
    if "note" in columns:
        columns["note"] = _note_number(columns["note"])
    missing = np.empty(0, np.intp)
    for name, chunks in zip(table.column_names, table.columns, strict=True):
        array = chunks.chunk(0) if chunks.num_chunks == 1 else chunks.combine_chunks()
        if name == "note":
            numbers = np.array([*map(_note_number, array.dictionary.to_pylist())], np.int32)
            columns[name] = numbers.take(_numbers(array.indices, np.int32))
        elif name == "text":
            columns[name] = np.array(array.to_pylist(), object)
        else:
            columns[name] = _numbers(array, np.int8 if name in _TYPES else np.int64)
            if array.null_count:
                valid = np.frombuffer(array.buffers()[0], np.uint8)
                is_valid = np.unpackbits(valid, count=len(array), bitorder="little")
                missing = np.flatnonzero(is_valid == 0)
                columns[name] = np.require(columns[name], requirements="W")
                columns[name][missing] = _MISSING
    return RowGroup(Rows.of(**columns), missing)


def read_notes(source: bytes | Path, row_groups: Sequence[int]) -> list[tuple[int, ...]]:
    """Returns the numbers of the distinct notes in each of some row groups."""
    with _opened(source) as (file, constants):
        if "note" in constants:
            return [(_note_number(constants["note"]),)] * len(row_groups)
        place = file.metadata.schema.names.index("note")
        columns = (file.read_row_group(n, [place], use_threads=False)[0] for n in row_groups)
        return [
            tuple(_note_number(text) for part in c.chunks for text in part.dictionary.to_pylist())
            for c in columns
        ]


@contextmanager
def _opened(source: bytes | Path) -> Iterator[tuple[ParquetReader, dict[str, Any]]]:
    """Yields a chunk's file, and the columns that have one value."""
    with pa.BufferReader(source) if isinstance(source, bytes) else pa.OSFile(str(source)) as opened:
        # A Parquet file ends with its footer, the footer's length, and four letters.
        end = max(opened.size() - 8, 0)
        length = min(int.from_bytes(opened.read_at(4, end), "little"), end)
        metadata, constants = _parsed_footer(opened.read_at(length + 8, end - length))
        words = [] if "note" in constants else ["note"]
        checked = {"page_checksum_verification": True, "pre_buffer": False}
        file = ParquetReader()
        file.open(opened, metadata=metadata, read_dictionary=words, **checked)
        yield file, dict(constants)


@lru_cache(maxsize=16)
def _parsed_footer(footer: bytes) -> tuple[FileMetaData, dict[str, Any]]:
    """Parses a footer once for all the row groups that a query reads of its chunk."""
    file = ParquetReader()
    file.open(pa.BufferReader(b"PAR1" + footer))
    metadata = file.metadata
    own = metadata.metadata
    if own[b"crc"].decode() != _crc(own[b"constants"], metadata.schema.names):
        raise ValueError("its footer's checksum is wrong")
    return metadata, json.loads(own[b"constants"])


def _crc(constants: bytes, names: list[str]) -> str:
    """Checksums the footer's constants and names. Parquet's own checksums cover only the pages."""
    return f"{zlib.crc32(constants + ','.join(names).encode()):08x}"


# These go by way of buffers: PyArrow's own conversions import pandas, if it is installed, which
# costs every process a third of a second and 45 MB.
def _numbers(array: pa.Array, dtype: type[np.integer[Any]]) -> Column:
    return np.frombuffer(array.buffers()[1], dtype, len(array))


def _to_arrow(name: str, column: Column, is_nullable: bool) -> pa.Array:
    if name == "note":
        found = notes_in(column)
        # By their words: their numbers differ between processes, and a repair needs equal bytes.
        used = sorted((_plain(name, number), number) for number in found)
        places = np.zeros(found[-1] + 1, np.int32)
        places[[number for _, number in used]] = range(len(used))
        texts = _from_texts([text for text, _ in used])
        return pa.DictionaryArray.from_arrays(_from_numbers(places.take(column)), texts)
    if name == "text":
        return _from_texts(column.tolist())
    numbers = np.ascontiguousarray(column, np.int8 if name in _TYPES else np.int64)
    return _from_numbers(numbers, numbers != _MISSING if is_nullable else None)


def _from_numbers(numbers: Column, valid: Column | None = None) -> pa.Array:
    bits = None if valid is None else pa.py_buffer(np.packbits(valid, bitorder="little"))
    kind = pa.from_numpy_dtype(numbers.dtype)
    return pa.Array.from_buffers(kind, len(numbers), [bits, pa.py_buffer(numbers)])


def _from_texts(texts: list[str | None]) -> pa.Array:
    valid = np.packbits([text is not None for text in texts], bitorder="little")
    cells = [text.encode() if text else b"" for text in texts]
    buffers = (valid, np.array([0, *map(len, cells)]).cumsum(), b"".join(cells))
    return pa.Array.from_buffers(_TYPES["text"], len(texts), [*map(pa.py_buffer, buffers)])


def _plain(name: str, cell: Any) -> Any:
    if name == "note":
        return json.dumps(encode_note(cell))
    return cell if name == "text" else int(cell)


@lru_cache(maxsize=1024)
def _note_number(text: str) -> int:
    return decode_note(json.loads(text))


def _is_all(column: Column, cell: Any) -> bool:
    return bool(column[-1] == cell and (is_constant(column) or (column == cell).all()))


def _as_bits(values: NDArray[np.float64], sizes: Column) -> tuple[Column, Decimals]:
    return np.where(np.isnan(values), _MISSING, values.view(np.int64)), [None] * len(sizes)


def _scaled(values: NDArray[np.float64], sizes: Column) -> tuple[Column, Decimals]:
    """Turns each part into integers, with the fewest decimals that give every number back exactly.

    A part that has no such scale keeps its bits. Loggers write a few digits, which as integers take
    a third of a double's room.
    """
    starts, missing = sizes.cumsum() - sizes, np.flatnonzero(np.isnan(values))
    numbers = values.copy()
    numbers[missing] = 0
    samples = numbers[starts[:, None] + np.arange(_SAMPLE) % sizes[:, None]]
    integers, chosen = numbers.view(np.int64), np.full(len(sizes), -1)
    largest = None
    for decimals in range(_MOST_DECIMALS + 1):
        factor = 10.0**decimals
        if not (fits := chosen < 0).any():
            break
        with np.errstate(over="ignore"):  # in parts that do not fit
            fits[fits] = (np.rint(samples[fits] * factor) / factor == samples[fits]).all(axis=1)
            if not fits.any():
                continue
            largest = np.maximum.reduceat(np.abs(numbers), starts) if largest is None else largest
            scaled = np.rint(numbers * factor)
        fits &= largest < 2**53 / factor
        fits &= np.logical_and.reduceat(scaled / factor == numbers, starts)
        chosen[fits] = decimals
        if fits.all():
            integers = scaled.astype(np.int64)
        elif fits.any():
            rows, integers = np.repeat(fits, sizes), integers.copy()
            integers[rows] = scaled[rows]
    integers[missing] = _MISSING
    return integers, [None if decimals < 0 else decimals for decimals in chosen.tolist()]
