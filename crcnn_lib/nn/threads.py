"""Who gets the processor's threads: PyTorch, or the fused kernel."""

import ctypes
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

import torch

from crcnn_lib.progress import with_progress

# Not torch.set_num_threads: it cannot be undone, and after a call with 2 or more, PyTorch's batched
# linalg.solve can fail for the rest of the process. These two setters touch only the calling
# thread. A build of PyTorch that does not expose one of them simply keeps those threads.
_torch = ctypes.CDLL(torch._C.__file__)
_set_openmp = getattr(_torch, "omp_set_num_threads", lambda n: None)
_swap_mkl = getattr(_torch, "MKL_Set_Num_Threads_Local", lambda n: 0)  # returns the old setting

T = TypeVar("T")
R = TypeVar("R")
_handed_over = ContextVar("handed_over", default=0)


def kernel_threads() -> int:
    """The number of threads for the kernel, which ``torch.set_num_threads`` sets."""
    return _handed_over.get() or torch.get_num_threads()


@contextmanager
def threads_to_kernel() -> Iterator[None]:
    """Run PyTorch on one thread for a while, and leave the kernel as many as there were.

    Between its small operations PyTorch's idle threads spin, which takes cores from the kernel.
    On one thread its rounding does not depend on the number of cores either.
    """
    before, token = torch.get_num_threads(), _handed_over.set(kernel_threads())
    _set_openmp(1)
    mkl_before = _swap_mkl(1)
    try:
        yield
    finally:
        _swap_mkl(mkl_before)
        _set_openmp(before)
        _handed_over.reset(token)


def side_by_side(function: Callable[[T], R], items: Iterable[T], label: str = "") -> list[R]:
    """Call ``function`` on each item without gradients, with one of PyTorch's threads for each.

    A ``label`` shows progress.
    """
    items = list(items)

    def alone(item: T) -> R:
        with threads_to_kernel(), torch.no_grad():
            return function(item)

    if len(items) == 1:
        return [alone(items[0])]
    with ThreadPoolExecutor(kernel_threads()) as pool:
        return list(with_progress(pool.map(alone, items), label, len(items), show=bool(label)))
