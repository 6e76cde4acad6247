"""Work on several cores, within the limits that the user has set.

Compiled loops release the GIL and run on a plain thread pool, which, unlike Numba's own
threading layers, is safe both under other threads and across a fork.
"""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, wait
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from functools import cache
from typing import TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller sees it)
from threadpoolctl import LibController, OpenBLASController, ThreadpoolController

T = TypeVar("T")
_CORES = os.cpu_count() or 1
_GLANCE = 0.05  # seconds

_sharing = ContextVar("sharing", default=False)  # true inside `share`, whose tasks get one core each
_failures = ContextVar[Sequence[object]]("failures", default=())  # of the `share` that a helper works for
_lock = threading.Lock()
_holders = 0  # calls that are inside `serial_blas`
_allowed: list[int] = []  # each BLAS library's thread count before the first of them


@cache
def _libraries() -> list[LibController]:
    """The BLAS libraries, without those built for one thread, whose count is no limit of the user's."""
    found = ThreadpoolController().select(user_api="blas").lib_controllers
    return [library for library in found if getattr(library, "threading_layer", None) not in ("disabled", "sequential")]


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(_CORES, thread_name_prefix="svmqp")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def _set_blas(counts: Iterable[int]) -> None:
    """From 3.8, threadpoolctl obeys only the first thread to set a limit, but any of ours may have to restore it."""
    release = getattr(OpenBLASController, "clear_controlling_thread", lambda force: None)
    release(force=True)
    for library, threads in zip(_libraries(), counts, strict=True):
        if getattr(library, "threading_layer", None) == "pthreads":  # only such a pool has one limit for all threads
            library.set_num_threads(threads)
    release(force=False)


def count() -> int:
    """As many threads as BLAS may use, so `OMP_NUM_THREADS`, threadpoolctl and joblib all apply."""
    if _sharing.get():
        return 1
    with _lock:
        limits = _allowed if _holders else [library.num_threads for library in _libraries()]
    stated = (os.environ.get(name, "") for name in ("OMP_NUM_THREADS", "NUMBA_NUM_THREADS"))
    return max(1, min([_CORES, *limits, *(int(n) for n in stated if n.isdigit())]))


@contextmanager
def serial_blas() -> Iterator[None]:
    """Keep BLAS on one thread: its idle threads spin, and would take cores from ours."""
    global _holders, _allowed
    with _lock:
        if not _holders:
            _allowed = [library.num_threads for library in _libraries()]
            _set_blas([1] * len(_allowed))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _set_blas(_allowed)


@contextmanager
def parallel_blas(worthwhile: bool) -> Iterator[None]:
    """Give BLAS its threads back for one large operation, if no other call is running."""
    with _lock:
        if lend := worthwhile and _holders == 1 and not _sharing.get():
            _set_blas(_allowed)
    try:
        yield
    finally:
        if lend:
            _set_blas([1] * len(_allowed))


@contextmanager
def one_core() -> Iterator[None]:
    """Keep this thread's work on this thread, as it is inside `share`."""
    token = _sharing.set(True)
    try:
        yield
    finally:
        _sharing.reset(token)


def watched(work: Callable[[], object], look: Callable[[], object], stop: Callable[[], object]) -> None:
    """Do compiled work on another thread, so that this one can see Ctrl-C, and `look` at it now and then."""
    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(copy_context().run, work)
        try:
            while wait([future], _GLANCE).not_done:
                look()
        except BaseException:
            stop()
            raise
        future.result()


def check_abandoned() -> None:
    """End a long task on a helper, if the `share` that it works for has failed or met Ctrl-C."""
    if _failures.get():
        raise CancelledError


def share(task: Callable[[T], object], items: Iterable[T]) -> None:
    """Call `task` on every item, on all allowed cores. An error or Ctrl-C abandons the rest."""
    check_abandoned()
    queue, failures = deque(items), list[object]()

    def work() -> None:
        token = _sharing.set(True)
        try:
            while True:
                try:
                    item = queue.popleft()
                except IndexError:
                    return
                task(item)
        finally:
            queue.clear()
            _sharing.reset(token)

    if len(queue) == 1:
        task(queue[0])
        return

    def assist() -> None:
        token = _failures.set(failures)
        try:
            work()
        finally:
            _failures.reset(token)

    helpers = [_pool().submit(assist) for _ in range(min(count(), len(queue)) - 1)]
    try:
        work()
        for helper in helpers:
            if not helper.cancel():
                helper.result()
    except BaseException as error:
        failures.append(type(error))
        raise
