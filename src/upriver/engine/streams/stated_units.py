"""Finds the units that a table states, whatever units its rules give."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress

from upriver.decode import formats
from upriver.decode.decoder import Block, OutgrownLayout
from upriver.engine.streams.contents import content_of
from upriver.engine.streams.stream_reader import FAULTS, format_of
from upriver.model.descriptions import FormatSettings
from upriver.model.errors import UpriverError
from upriver.model.records import Stream
from upriver.store import Store

_PIECE = 2**18


def stated_units(
    store: Store, stream: Stream, settings: FormatSettings, channels: Collection[str]
) -> dict[str, str | None]:
    """Returns the unit that a file first states for each of these channels that it has."""
    found: dict[str, str | None] = {}
    for channel, unit in _units(store, stream, settings, None):
        if channel in channels:
            found.setdefault(channel, unit)
        if len(found) == len(channels):
            break
    return found


def given_units(
    store: Store, stream: Stream, settings: FormatSettings
) -> dict[str, tuple[str, str | None]]:
    """Returns for each channel that is given a unit its key in `units`, and the stated unit."""
    # Only the decoder knows which channels a key stands for, so each key is made its own unit.
    keys = {f"key {key}": key for key in settings.units or ()}
    read = _units(store, stream, settings, {key: mark for mark, key in keys.items()})
    given = {channel: keys[unit] for channel, unit in read if unit in keys}
    stated = stated_units(store, stream, settings, given) if given else {}
    return {channel: (key, stated.get(channel)) for channel, key in given.items()}


def _units(
    store: Store, stream: Stream, settings: FormatSettings, units: Mapping[str, str] | None
) -> Iterator[tuple[str, str | None]]:
    """Yields channels with their units. A wide table shows them all in its first rows."""
    settings, content = settings.model_copy(update={"units": units}), content_of(store, stream)
    with suppress(UpriverError, OutgrownLayout, *FAULTS):  # The file's report tells of these.
        name = format_of(stream, settings)
        name = name or formats.detect(content.head, stream.name, is_older=settings.is_unchecked)
        kind = formats.decoder_for(name)
        if not kind.is_checked or (layout := kind.survey(content, settings).layout) is None:
            return
        decoder = kind(layout, settings, None)
        decoder.may_outgrow = False

        def outputs() -> Iterator[object]:
            for data in content.read():
                for start in range(0, len(data), _PIECE):
                    yield from decoder.feed(data[start : start + _PIECE])
            yield from decoder.finish()

        for block in outputs():
            if isinstance(block, Block) and len(block.written):
                yield from ((column.channel, column.unit) for column in block.columns)
                if not block.sequence:
                    return
