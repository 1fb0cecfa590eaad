"""Keeps a process that runs for months small enough for a gateway."""

import ctypes
import gc
import platform

import pyarrow as pa

_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # from glibc's malloc.h


def keep_small() -> None:
    """Affects the whole process, so only `upriver serve` calls it, once it has loaded."""
    # Libraries' objects never become garbage, and going through them would stall a tick.
    gc.freeze()
    # Otherwise each allocator, and each thread, keeps the most that it has ever needed.
    pa.set_memory_pool(pa.system_memory_pool())
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.mallopt(_M_MMAP_THRESHOLD, 2**18)
