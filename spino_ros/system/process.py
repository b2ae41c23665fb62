"""The process and its native libraries. Importing us changes none of their settings."""

import ctypes
import gc
import os
import runpy
import signal
import sys

M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8  # from glibc's malloc.h
PR_SET_PDEATHSIG = 1  # from Linux's prctl.h


def reuse_memory() -> None:
    """Keeps freed frames and tensors on the heap, where the next ones cost no page faults."""
    libc = ctypes.CDLL(None)
    libc.mallopt(M_MMAP_THRESHOLD, 1 << 25)  # the most that every glibc accepts
    libc.mallopt(M_TRIM_THRESHOLD, 1 << 29)
    libc.mallopt(M_ARENA_MAX, 1)  # a thread's own heap would keep all that it once needed


def release_memory() -> None:
    """Gives the heap's free pages back, after something large has gone for good."""
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)


def child_command(module: str, *arguments: object) -> list[str]:
    """`python -m module`, as a child process that ends with the thread that starts it."""
    return [sys.executable, "-m", __name__, str(os.getpid()), module, *map(str, arguments)]


if __name__ == "__main__":
    # The child asks for its own end, since a `preexec_fn` may deadlock a parent with threads.
    ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, int(signal.SIGTERM))
    if os.getppid() == int(sys.argv.pop(1)):  # or the parent has gone already
        runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
