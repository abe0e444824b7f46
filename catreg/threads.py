"""Work spread over threads, with BLAS held to one so that the two do not compete."""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache, partial
from typing import Any, TypeVar

import numpy as np
from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_ALONE = ContextVar("alone", default=False)
_SMALL_WORK = 4_000  # too little for BLAS to wake its threads

# glibc keeps freed memory up to the size of the largest block that it has seen freed. Until it
# has seen one this large, it maps a pass's temporaries afresh for every block of rows, which can
# double the time. The array is never touched, so it costs nothing.
np.empty(30_000_000, np.uint8)


@cache
def _blas() -> Any:
    return ThreadpoolController().select(user_api="blas")


def _blas_threads() -> list[int]:
    return [library.num_threads for library in _blas().lib_controllers]


def _allowed_threads() -> int:
    """The cores this process may use, within whatever limit the user has put on BLAS."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min([cores or 1, *_blas_threads()])


def _limit_here() -> AbstractContextManager[Any]:
    """For a BLAS whose limit is each thread's own."""
    return _blas().limit(limits=1) if max(_blas_threads(), default=1) > 1 else nullcontext()


def _in_passing_thread(function: Callable[[], R]) -> R:
    """threadpoolctl lets no other thread undo a limit while the one that set it lives."""
    with ThreadPoolExecutor(1) as passing:
        return passing.submit(function).result()


class _BlasHold:
    """A BLAS limit may be process-wide, so the first fit in sets it and the last out lifts it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    @contextmanager
    def __call__(self) -> Iterator[int]:
        with self._lock:
            if not self._holders:
                self._threads = _allowed_threads()
                self._limits = _in_passing_thread(partial(_blas().limit, limits=1))
            self._holders += 1
        try:
            with _limit_here():
                yield self._threads
        finally:
            with self._lock:
                self._holders -= 1
                if not self._holders:
                    _in_passing_thread(self._limits.restore_original_limits)


single_threaded_blas = _BlasHold()


def quiet_blas(work: float) -> AbstractContextManager[Any]:
    """Hold BLAS throughout a job of so many numbers, since its idle threads would spin."""
    return single_threaded_blas() if work > _SMALL_WORK else nullcontext()


def on_one_thread(function: Callable[[T], R], item: T) -> R:
    """Do a piece of work that has been spread over the cores already, without spreading it."""
    token = _ALONE.set(True)
    try:
        return function(item)
    finally:
        _ALONE.reset(token)


def in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Map in parallel, taking only a few items ahead.

    Results come in order, so their sum has the same bits every time.
    """
    if _ALONE.get() or (isinstance(items, Sized) and len(items) <= 1):
        yield from map(function, items)
        return
    with (
        single_threaded_blas() as threads,
        ThreadPoolExecutor(threads, initializer=_limit_here) as pool,
    ):
        ahead = threads * (2 if isinstance(items, Sized) else 1)
        pending: deque[Future[R]] = deque()
        for item in items:
            pending.append(pool.submit(on_one_thread, function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
