"""Compile a kernel on first use, and share its jobs out among threads."""

import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import numba
from numba.core import event

from crcnn_lib.nn.threads import kernel_threads

# Multiply-adds that repay waking a thread, which takes some tens of microseconds.
WORK_PER_PIECE = 1_500_000


def launch(kernel: Callable[..., None], n_jobs: int, work: int, *arrays: Any) -> None:
    """Call ``kernel((first, stop), *arrays)`` over all jobs, on ``torch.get_num_threads()``."""
    run, n_threads = compiled(kernel), kernel_threads()
    if not run.overloads:
        with event.install_listener("numba:compile", _Notice()):
            run((0, 0), *arrays)
    # More pieces than threads, taken in turn: a thread on a busy core simply takes fewer.
    n_pieces = min(n_jobs, 8 * n_threads, work // WORK_PER_PIECE)
    if n_pieces < 2 or n_threads == 1:
        run((0, n_jobs), *arrays)
        return
    pieces = iter(range(n_pieces))

    def drain() -> None:
        for piece in pieces:
            run((piece * n_jobs // n_pieces, (piece + 1) * n_jobs // n_pieces), *arrays)

    helpers = [_pool(os.getpid()).submit(drain) for _ in range(min(n_threads, n_pieces) - 1)]
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()


@cache
def compiled(kernel: Callable[..., Any]) -> Any:
    """Return the function as Numba compiles it on its first call, or loads it from its cache."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:  # Numba caches beside the source or, if that is read-only, in the user's cache folder.
        return numba.njit(kernel, cache=True, **options)
    except RuntimeError:  # neither can be written
        return numba.njit(kernel, **options)


@cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One pool for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="crcnn_lib")


class _Notice(event.Listener):
    """Says so, once, if Numba has to compile instead of loading from its cache."""

    shown = False

    def on_start(self, _: object) -> None:
        if not _Notice.shown:
            _Notice.shown = True
            print("crcnn_lib: compiling the fast sweep (once, some seconds)", file=sys.stderr)

    def on_end(self, _: object) -> None:
        pass
