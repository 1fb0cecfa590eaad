"""An id that tells a store from every copy of it, however the copy was made."""

import socket
from contextlib import suppress
from hashlib import sha256
from pathlib import Path

from upriver.model.files import sync_folder

ID_LENGTH = 16
_FILE = "identity"  # in the store's folder; it is empty


def holder_id(store_folder: Path) -> str | None:
    """Returns a store's id, or None if it has none and is write-protected.

    It comes from the host's name, and from a file's inode and time of change, which no copy keeps.
    A store that gets a new id by accident only stops deleting its older objects.
    """
    path = store_folder / _FILE
    with suppress(OSError):
        path.touch(exist_ok=False)
        sync_folder(store_folder)
    try:
        about = path.stat()
    except OSError:
        return None
    facts = socket.gethostname(), about.st_ino, about.st_ctime_ns
    return sha256(repr(facts).encode()).hexdigest()[:ID_LENGTH]
