"""Finds the qualifiers in a range, without reading the rows that cannot have any."""

from collections.abc import Iterator

from upriver.engine.snapshot import Snapshot
from upriver.model.notes import Note, note_of
from upriver.model.readings import Flag, Level
from upriver.model.rows import notes_in
from upriver.model.spans import Span, within, without


def qualified_notes(
    snapshot: Snapshot, track: int, level: Level, span: Span
) -> Iterator[tuple[Note, bool]]:
    """Yields the notes with qualifiers in a range, each with whether a usable value has it.

    There are none as of a commit in format 1, whose answers had only the site's latest code.
    """
    if snapshot.format == 1:
        return
    cover = within(snapshot.corrected_spans(track), span) if level == "corrected" else []
    stored: dict[Level, list[Span]] = {"corrected": cover, "decoded": without([span], cover)}
    chunks, on_usable = snapshot._store.chunks, set[int]()
    for stored_level, spans in stored.items():
        for part, numbers in chunks.notes(stored_level, track, spans, snapshot.as_of):
            if not any(note_of(number).qualifiers for number in set(numbers) - on_usable):
                continue
            for rows in snapshot.scan(track, level, part.clip(span)):
                new = set(rows.notes_used()) - on_usable
                on_usable.update(notes_in(rows.note[rows.flag < Flag.FAIL]))
                yield from ((note_of(n), n in on_usable) for n in new if note_of(n).qualifiers)
