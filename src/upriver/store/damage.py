"""What a blob held and how to get it back, in words for the user."""

from upriver.model.errors import LostHistoryError
from upriver.model.readings import LEVELS
from upriver.model.times import format_time
from upriver.store.database import StoreDatabase

REPAIR = "`upriver verify --repair`"
RESTORE = "`upriver verify --repair --from BACKUP`"

_NAMED = 4


def remedy(database: StoreDatabase, blob: int) -> str:
    """Says what a blob held, and which command gets it back."""
    kind = database.one("SELECT kind FROM blobs WHERE id = ?", blob)
    if kind in LEVELS:
        return f"It held {contents(database, blob)}; {REPAIR} rebuilds it"
    return f"It held {contents(database, blob)}, which only a backup has; {RESTORE} puts it back"


def lost_history(database: StoreDatabase, blob: int) -> LostHistoryError:
    """Returns the error for reading the past that a lost chunk held."""
    sql = "SELECT min(from_commit), max(to_commit) - 1 FROM pieces WHERE blob = ?"
    [(first, last)] = database.rows(sql, blob)
    when = f"commits {first} to {last}" if first < last else f"commit {first}"
    lost = f"the past of {contents(database, blob)}, as of {when}, was lost"
    if database.one("SELECT size FROM blobs WHERE id = ?", blob):
        return LostHistoryError(f"{lost} with the damaged chunk {blob}; {RESTORE} puts it back")
    return LostHistoryError(f"{lost} to damage before it had gone into a chunk")


def contents(database: StoreDatabase, blob: int) -> str:
    """Says what a blob held."""
    series = database.rows(
        """SELECT level, device || ' ' || channel, min(start), max(stop) FROM pieces
           JOIN tracks ON track = tracks.id WHERE blob = ? GROUP BY 2 ORDER BY min(track)""",
        blob,
    )
    if series:
        levels, names, starts, stops = zip(*series, strict=True)
        more = f" and {len(names) - _NAMED:,} more series" if len(names) > _NAMED else ""
        span = f"from {format_time(min(starts))} through {format_time(max(stops) - 1)}"
        return f"the {levels[0]} rows of {', '.join(names[:_NAMED])}{more} {span}"
    found: str | None = database.one(
        """SELECT format('raw bytes of %s (record %d, device %s)', name, min(record), device)
               || iif(count(*) > 1, format(' and of %d more', count(*) - 1), '')
           FROM segments JOIN records ON record = records.id JOIN streams ON stream = streams.id
           WHERE blob = ?1 GROUP BY blob UNION ALL
           SELECT format('raw messages from %s (records %d to %d)', name, first, last)
           FROM batches JOIN streams ON stream = id WHERE blob = ?1 UNION ALL
           SELECT format('%s of the event %s', name, event)
           FROM product_files JOIN products ON product = id WHERE blob = ?1""",
        blob,
    )
    return found or "nothing that is in use"
