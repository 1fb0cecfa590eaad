"""Shows how a file is read: its layout, and its first rows as they are understood."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice

from upriver.decode import formats
from upriver.decode.decoder import Block, Content, Decoder, LayoutPart, Origin
from upriver.decode.placing import Placer
from upriver.engine.planning.rulebook import StreamRules
from upriver.engine.streams.contents import content_of
from upriver.engine.streams.stream_reader import FAULTS, format_of, placer_for
from upriver.model import times
from upriver.model.errors import InputError, UpriverError
from upriver.model.records import Stream
from upriver.store import Store

SHOWN_ROWS = 5
_PIECE = 2**16
_MOST_BLOCKS = 1000


@dataclass
class ShownRow:
    """A row as it is understood. Its time is in UTC, or as written while that is not known."""

    line: int
    time: str
    device: str | None
    values: dict[str, float | str | None] = field(default_factory=dict)


@dataclass
class ShownLayout:
    """How a file is read. `channels` has the unit of each that the rows show."""

    parts: list[LayoutPart]
    channels: dict[str, str | None]
    rows: list[ShownRow]


def show_layout(store: Store, rules: StreamRules, stream: Stream) -> ShownLayout | None:
    """Returns how a file of rows is read, also if its result is in question. Otherwise None."""
    from upriver.decode.table.cells import rows_of

    content = content_of(store, stream)._replace(is_doubted=True)
    try:
        name = format_of(stream, rules.settings) or formats.detect(
            content.head, stream.name, is_older=rules.settings.is_unchecked
        )
        kind = formats.decoder_for(name)
        layout = kind.survey(content, rules.settings).layout if kind.is_checked else None
        if layout is None:
            return None
        decoder = kind(layout, rules.settings, None)
        blocks = [*islice(_first_blocks(decoder, content), _MOST_BLOCKS)]
    except (UpriverError, *FAULTS):  # The file's report tells of these.
        return None
    if not blocks:
        return None
    origin: Origin = "given" if rules.settings.format else "inferred"
    shown = ShownLayout([LayoutPart("format", name, origin), *decoder.layout_parts()], {}, [])
    lines = sorted(line for block in blocks for line in block.position[:SHOWN_ROWS])[:SHOWN_ROWS]
    placer = placer_for(rules)
    for whole in blocks:
        block = rows_of(whole, whole.position.is_in(lines).arg_true())
        if len(block.written):
            shown.rows += _rows(block, _times(block, placer), shown.channels)
    shown.rows.sort(key=lambda row: row.line)
    shown.parts += _zone(blocks[0], rules, sorted(placer.zones_used), decoder)
    return shown


def _first_blocks(decoder: Decoder, content: Content) -> Iterator[Block]:
    rows = 0
    for data in content.read():
        for start in range(0, len(data), _PIECE):
            for block in decoder.feed(data[start : start + _PIECE]):
                if isinstance(block, Block) and len(block.written):
                    rows += len(block.written)
                    yield block
            if rows >= SHOWN_ROWS:
                return
    yield from (
        block for block in decoder.finish() if isinstance(block, Block) and len(block.written)
    )


def _times(block: Block, placer: Placer) -> list[str]:
    try:
        written = placer.written(block)
    except InputError:
        part = slice(5, None) if block.yearless else slice(11, None)
        start = times.parse_written("2000-01-01")[0]
        return [times.format_written(start + time)[part] for time in block.written]
    with suppress(InputError):
        return [*map(times.format_time, placer.place(block, written).tolist())]
    return [*map(times.format_written, written.tolist())]


def _rows(block: Block, moments: list[str], units: dict[str, str | None]) -> Iterator[ShownRow]:
    for index, (line, time) in enumerate(zip(block.position, moments, strict=True)):
        row = ShownRow(line, time, block.device)
        for column in block.columns:
            name = column.channel + (f" ({column.source})" if column.source else "")
            units.setdefault(name, column.unit)
            if column.present is None or column.present[index]:
                text = None if column.text is None else column.text[index]
                row.values[name] = text if column.value[index] is None else column.value[index]
        yield row


def _zone(block: Block, rules: StreamRules, used: list[str], decoder: Decoder) -> list[LayoutPart]:
    """Returns the zone of the first rows, with where it came from."""
    from upriver.decode.table.profile import UNKNOWN

    origin: Origin = "inferred"  # from a name such as `Time (EST)`, or from the device's files
    if rules.settings.force_timezone:
        return [LayoutPart("force_timezone", rules.settings.force_timezone, "given")]
    if block.offset is not None or block.zone:
        is_makers = block.zone and block.zone == getattr(decoder, "profile", UNKNOWN).timezone
        origin = "profile" if is_makers else "declared"
    elif any(zone in used for _, zone in rules.zones):
        origin = "given"
    return [LayoutPart("timezone", ", ".join(used), origin)] if used else []
