"""Keeps a process that runs for months small enough for a gateway."""

import ctypes
import os
import platform
import sys
from functools import cache
from pathlib import Path

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h


def keep_small() -> None:
    """Tunes the whole process to use little memory. Call it before PyArrow loads."""
    # Otherwise each allocator, and each thread, keeps the most that it has ever needed.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # PyArrow would load these clients with Parquet, at 7 MB. Upriver never uses them.
    for client in ("azurefs", "gcsfs", "hdfs"):
        sys.modules.setdefault(f"pyarrow._{client}", None)  # type: ignore[arg-type]
    if libc := _glibc():
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**23)
        # A tick's arrays are used again by the next; fresh pages would cost it a quarter more.
        libc.mallopt(_M_TRIM_THRESHOLD, 2**25)


def release_freed() -> None:
    """Gives freed memory back to the system.

    By itself glibc gives back only the end of its heap, which one small object can pin.
    """
    if libc := _glibc():
        libc.malloc_trim(0)


def resident_bytes() -> int | None:
    """Returns the process's size in memory, where the system tells it."""
    try:
        return int(Path("/proc/self/statm").read_bytes().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    except OSError:
        return None


@cache
def _glibc() -> ctypes.CDLL | None:
    return ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
