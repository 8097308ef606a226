"""How much freed memory glibc's allocator keeps. Other allocators are left as they are."""

import ctypes
import os
import platform

IS_GLIBC = platform.system() == "Linux" and platform.libc_ver()[0] == "glibc"
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD = -1, -3  # from malloc.h


def keep_freed_memory() -> None:
    """Or each step would fault in the pages that the last one gave back, which can double it."""
    if IS_GLIBC and "MALLOC_TRIM_THRESHOLD_" not in os.environ:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_MMAP_THRESHOLD, 32 * 2**20)  # as far as glibc would raise it by itself
        mallopt(M_TRIM_THRESHOLD, 512 * 2**20)


def release_freed_memory() -> None:
    """Or a large new block would be mapped beside it."""
    if IS_GLIBC:
        ctypes.CDLL(None).malloc_trim(0)
