"""Damage as disks and buckets do it."""

import shutil
from contextlib import closing

import apsw
from helpers import store_of

from upriver.model.readings import LEVELS
from upriver.store.blobs import place_of


def flipped(data, chance):
    place = chance.randrange(len(data))
    return data[:place] + bytes([data[place] ^ 1 << chance.randrange(8)]) + data[place + 1 :]


def spoilt(data, chance):
    return chance.choice([flipped(data, chance), data[: chance.randrange(len(data))]])


def blobs_of(workspace, kinds=LEVELS):
    return [b for b in store_of(workspace).blobs.select("lost IS NULL") if b.kind in kinds]


def harm(workspace, blob, chance, storage=None):
    """Flips a bit of it, cuts it short or removes it, wherever it is."""
    folder = workspace.path / "store"
    path = storage / blob.object if blob.object else folder / place_of(blob.kind, blob.id)
    shutil.rmtree(folder / "cache", ignore_errors=True)
    if not path.exists():
        _spoil(workspace, "blobs", "id", blob.id, chance)
    elif chance.random() < 0.3:
        path.unlink()
    else:
        path.write_bytes(spoilt(path.read_bytes(), chance))


def harm_tail(workspace, chance):
    """Returns the commit whose rows it spoilt, if the tail has any."""
    if not (commits := store_of(workspace).database.rows("SELECT commit_id FROM tail")):
        return None
    [commit] = chance.choice(commits)
    _spoil(workspace, "tail", "commit_id", commit, chance)
    return commit


def _spoil(workspace, table, key, number, chance):
    with closing(apsw.Connection(str(workspace.path / "store/upriver.db"))) as database:
        database.set_busy_timeout(120_000)
        with database:
            where = f"WHERE {key} = {number}"
            for (data,) in database.execute(f"SELECT data FROM {table} {where}").fetchall():
                if data:
                    database.execute(f"UPDATE {table} SET data = ? {where}", [spoilt(data, chance)])
