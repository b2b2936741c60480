"""The one thread pool, shared by every caller so that the cores are never oversubscribed."""

from __future__ import annotations

import functools
import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ContextDecorator
from typing import Any, TypeVar

import numpy as np
import scipy.linalg  # noqa: F401  (loads scipy's BLAS, so that the controller below finds it)
from threadpoolctl import ThreadpoolController

from .errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

_UNTHREADED_CELLS = 2048

# Until it has freed one large block, glibc returns each item's temporary arrays to the system, and
# faulting them in again can take four times as long as the work. This block is never touched.
np.empty(30 << 20, np.uint8)


class _Shared:
    """Threads and locks, which a forked child must make anew."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(os.cpu_count(), thread_name_prefix="qreg")
        self.lock = threading.Lock()
        self.busy = threading.Lock()
        self.blas_users = 0
        self.blas_threads: list[int] = []


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _Shared.__init__(_shared))


def thread_count() -> int:
    """Return ``QREG_NUM_THREADS``, else ``OMP_NUM_THREADS``, else the number of usable cores."""
    # joblib and Dask set OMP_NUM_THREADS in their workers to share the cores out.
    for name in ("QREG_NUM_THREADS", "OMP_NUM_THREADS"):
        if setting := os.environ.get(name, "").split(",")[0].strip():
            if not setting.isdecimal():
                raise InputError(f"{name} must be a whole number, not {setting!r}.")
            return max(1, int(setting))
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _blas_libraries() -> list[Any]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_blas_threads(counts: list[int]) -> None:
    # threadpoolctl's own limit() describes each library anew, which takes as long as a small fit.
    for library, count in zip(_blas_libraries(), counts, strict=True):
        library.set_num_threads(count)
        # Newer threadpoolctl would ignore every other thread's requests until this one lets go.
        if release := getattr(library, "clear_controlling_thread", None):
            release()


class single_threaded_blas(ContextDecorator):
    """Keep BLAS on the calling thread: its own threads spin, and their number changes its sums.

    It starts none for a design of few `cells`, and then telling it would take longer than the work.
    """

    def __init__(self, cells: float = np.inf) -> None:
        self.needed = cells > _UNTHREADED_CELLS

    def __enter__(self) -> None:
        if self.needed:
            with _shared.lock:
                if _shared.blas_users == 0:
                    _shared.blas_threads = [blas.get_num_threads() for blas in _blas_libraries()]
                    _set_blas_threads([1] * len(_shared.blas_threads))
                _shared.blas_users += 1

    def __exit__(self, *error: object) -> None:
        if self.needed:
            with _shared.lock:
                _shared.blas_users -= 1
                if _shared.blas_users == 0:
                    _set_blas_threads(_shared.blas_threads)


def parallel_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """Apply `function` to each item on all cores, and return the results in order.

    The calling thread takes items too, so Ctrl-C is noticed after at most one item. While the pool
    is in use, any other call, nested or from another thread, runs on its own thread alone.
    """
    work = list(items)
    if len(work) < 2:
        return [function(item) for item in work]
    with single_threaded_blas():
        helpers = min(thread_count(), len(work)) - 1
        busy = _shared.busy
        if helpers == 0 or not busy.acquire(blocking=False):
            return [function(item) for item in work]
        try:
            return _share_out(function, work, helpers)
        finally:
            busy.release()


def _share_out(function: Callable[[Item], Result], work: list[Item], helpers: int) -> list[Result]:
    results: list[Any] = [None] * len(work)
    waiting = list(reversed(range(len(work))))

    def take_items() -> None:
        try:
            while True:
                try:
                    position = waiting.pop()
                except IndexError:
                    return
                results[position] = function(work[position])
        finally:
            waiting.clear()

    futures = [_shared.pool.submit(take_items) for _ in range(helpers)]
    take_items()
    for future in futures:
        if not future.cancel():
            future.result()
    return results


def row_slices(n_rows: int, size: int) -> list[slice]:
    """Cut rows into nearly equal slices of at most `size`, whatever the number of threads."""
    count = max(1, -(-n_rows // size))
    return [slice(n_rows * i // count, n_rows * (i + 1) // count) for i in range(count)]
