"""Running GIL-free work on all cores."""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

import numpy as np  # noqa: F401  (loads the BLAS that threadpoolctl looks for)
from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

_worker = threading.local()


@functools.cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


def thread_count() -> int:
    """As many threads as BLAS may use, so that one setting (``OMP_NUM_THREADS``) limits both."""
    return max((library["num_threads"] for library in _blas().info()), default=1)


def thread_map(function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """``function`` of each item, in order. Ctrl-C drops the items that have not started."""
    items = list(items)
    workers = min(thread_count(), len(items))
    if workers <= 1:
        return [function(item) for item in items]
    # A pool per call: a lasting one would be dead in a forked child.
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(workers, initializer=setattr, initargs=(_worker, "stop", abandoned))
    try:
        return list(pool.map(function, items))
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def stop_if_abandoned() -> None:
    """Lets a long item of :func:`thread_map` end early: only the main thread sees Ctrl-C."""
    if hasattr(_worker, "stop") and _worker.stop.is_set():
        raise CancelledError


def spans(length: int, step: int) -> list[slice]:
    """Consecutive slices of at most ``step`` that cover ``length``."""
    step = max(1, step)
    return [slice(start, min(start + step, length)) for start in range(0, length, step)]
