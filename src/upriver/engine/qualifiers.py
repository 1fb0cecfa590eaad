"""Finds the qualifiers in a range, without reading the rows that cannot have any."""

from collections.abc import Iterator

from upriver.engine.snapshot import Snapshot
from upriver.model.notes import Note, note_of
from upriver.model.readings import Level
from upriver.model.spans import Span, within, without


def qualified_notes(snapshot: Snapshot, track: int, level: Level, span: Span) -> Iterator[Note]:
    """Yields each note with qualifiers that a track's rows have in a range, once.

    There are none as of a commit in format 1, whose answers had only the site's latest code.
    """
    if snapshot.as_of is not None and snapshot.format == 1:
        return
    cover = within(snapshot.corrected_spans(track), span) if level == "corrected" else []
    stored: dict[Level, list[Span]] = {"corrected": cover, "decoded": without([span], cover)}
    chunks, seen = snapshot._store.chunks, set[int]()
    for stored_level, spans in stored.items():
        for part, numbers in chunks.notes(stored_level, track, spans, snapshot.as_of):
            if not any(note_of(number).qualifiers for number in set(numbers) - seen):
                continue
            for rows in snapshot.scan(track, level, part.clip(span)):
                new = [n for n in rows.notes_used() if n not in seen and note_of(n).qualifiers]
                seen.update(new)
                yield from map(note_of, new)
