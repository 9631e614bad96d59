"""Hands freed memory back to the system."""

import ctypes
import sys


def release_memory() -> None:
    """After a burst of allocation, such as loading a model: glibc would keep the peak for good."""
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)
