"""Supplies the header of a file that was split from a longer one, from its device's others."""

from upriver.decode.table.header import names_in
from upriver.engine.stream_state import StreamState
from upriver.model.commits import Commit
from upriver.store import Store


def supply_headers(store: Store, commit: Commit) -> dict[int, str]:
    """Writes a `decode` rule for each table without a header, if one known header fits it.

    Returns a notice for each such stream.
    """
    notices = {}
    for failed in store.catalog.failed_decodings():
        if (width := StreamState(**failed.progress).columns_wanted) is None:
            continue
        if store.catalog.extents_from(failed.stream):  # It has been read with a header of its own.
            continue
        stream = store.journal.stream(failed.stream)
        headers = {
            tuple(names): known.stream
            for known in store.catalog.decodings(stream.device)
            for names in names_in(known.progress["layout"], known.progress["decoder"])
            if len(names) == width
        }
        if len(headers) == 1:
            [(names, source)] = headers.items()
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
