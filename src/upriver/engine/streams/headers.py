"""Supplies the header of a file that was split from a longer one, from its device's others."""

import math
from collections.abc import Iterable, Sequence

from upriver.decode.checking import Findings
from upriver.engine.streams.stream_state import StreamState
from upriver.model.commits import Commit
from upriver.store import Store

Range = tuple[float, float]


def supply_headers(store: Store, commit: Commit) -> dict[int, str]:
    """Writes a `decode` rule for each table without a header, if one known header fits it.

    Returns a notice for each such stream.
    """
    notices = {}
    for failed in store.catalog.failed_decodings():
        state = StreamState(**failed.progress)
        if state.columns_wanted is None:
            continue
        from upriver.decode.table.header import names_in
        from upriver.decode.table.labels import clean_name

        if store.catalog.extents_from(failed.stream):  # It has been read with a header of its own.
            continue
        stream = store.journal.stream(failed.stream)
        decodings = store.catalog.decodings(stream.device)
        headers = {
            tuple(names): known.stream
            for known in decodings
            for names in names_in(known.progress["layout"], known.progress["decoder"])
            if len(names) == state.columns_wanted
        }
        if len(headers) != 1:
            continue
        [(names, source)] = headers.items()
        ranges = _ranges(Findings(**known.progress.get("findings", {})) for known in decodings)
        if _contradicts(state.typical_cells, [ranges.get(clean_name(name)) for name in names]):
            continue
        rule = {
            "kind": "decode",
            "device": stream.device,
            "columns": list(names),
            "record": store.journal.record(stream.last_record).id,
            "reason": f"the header of {store.journal.stream(source).name}",
        }
        store.rules.write(commit, rule)
        notices[stream.id] = f"{stream.name} has no header, and was read with {rule['reason']}"
    return notices


def _ranges(files: Iterable[Findings]) -> dict[str, Range]:
    """Returns the range of each channel's numbers in some files. Record numbers have none."""
    ranges: dict[str, Range] = {}
    for name, spread in (entry for findings in files for entry in findings.channels.items()):
        if spread.least is not None and spread.most is not None and name != "RECORD":
            least, most = ranges.get(name, (spread.least, spread.most))
            ranges[name] = (min(least, spread.least), max(most, spread.most))
    return ranges


def _contradicts(cells: Sequence[float | str | None], ranges: Sequence[Range | None]) -> bool:
    """Tells whether a typical row cannot be one of channels that have had these ranges."""
    pairs = [(cell, known) for cell, known in zip(cells, ranges, strict=False) if known]
    if any(isinstance(cell, str) for cell, _ in pairs):
        return True
    strays = [
        (cell, known)
        for cell, known in pairs
        if isinstance(cell, float) and not _is_near(cell, known)
    ]
    for cell, known in strays:
        # A channel that has kept to one size, as pH or air pressure does, has not doubled.
        small, large = sorted(map(abs, known))
        is_steady = known[0] * known[1] > 0 and small >= large / 2
        if is_steady and not small / 2 <= cell * math.copysign(1, known[0]) <= large * 2:
            return True
        if any(_is_near(cell, its) and _is_near(other, known) for other, its in strays):
            return True  # Two columns have changed places.
    return False


def _is_near(number: float, known: Range) -> bool:
    margin = max(known[1] - known[0], abs(known[1]) / 10) / 2
    return known[0] - margin <= number <= known[1] + margin
