"""All parallel work: threads for compiled code, reading and outside programs, and processes for Python code."""

import gc
import os
import pickle
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event, Thread, current_thread
from typing import Any, TypeVar

from omics.core.progress import track

T = TypeVar("T")
R = TypeVar("R")

_THREAD_NAME = "prognomics-worker"
_MOST_STREAM_THREADS = 8
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


def count_cores(cores: int | None = None) -> int:
    """Return ``cores``, or else the limit of ``joblib.parallel_config``, or else all that this process may use."""
    if cores is not None:
        return max(cores, 1)
    from joblib.parallel import cpu_count, get_active_backend

    return max(get_active_backend()[1] or 0, 0) or cpu_count()


def in_threads(
    work: Callable[[T], R],
    tasks: Iterable[T],
    threads: int | None = None,
    description: str = "",
    stop: Event | None = None,
) -> Iterator[R]:
    """Yield the result of each task in order. After an error no further task starts, and ``stop`` is set.

    Tasks of unknown number are a stream, which is read only a few tasks ahead. Work that is itself a task stays on its
    thread.
    """
    total = len(tasks) if isinstance(tasks, Sized) else None
    threads = count_cores(threads) if threads or total else min(count_cores(), _MOST_STREAM_THREADS)
    pool = ThreadPoolExecutor(threads, _THREAD_NAME)

    def results() -> Iterator[R]:
        pending: deque[Future[R]] = deque()
        for task in tasks:
            pending.append(pool.submit(work, task))
            if total is None and len(pending) > threads + 1:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()

    try:
        done = map(work, tasks) if current_thread().name.startswith(_THREAD_NAME) else results()
        yield from track(done, description, total) if description else done
    except BaseException:
        (stop or Event()).set()
        raise
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def in_processes(work: Callable[[int], R], tasks: int, processes: int) -> Iterator[Callable[[int], R]]:
    """Start numbered tasks in other processes, from the last, and yield a function that gives the result of each.

    The caller is free meanwhile, and does a task itself if no process has begun it. ``work`` must be picklable.
    """
    if not processes:
        yield work
        return
    from joblib.externals.loky import ProcessPoolExecutor

    pool = ProcessPoolExecutor(
        processes, initializer=_start, initargs=[os.getpid(), [pickle.dumps(work)]], env=_ONE_THREAD
    )
    feeders = ThreadPoolExecutor(processes)  # The pool would claim tasks for its queue that it has not begun.
    try:
        futures = {n: feeders.submit(lambda n: pool.submit(_do, n).result(), n) for n in reversed(range(tasks))}
        yield lambda number: work(number) if futures[number].cancel() else futures[number].result()
    finally:
        feeders.shutdown(wait=False, cancel_futures=True)
        pool.shutdown(kill_workers=True)


_work: list[Callable[[int], Any]] = []
"""In one of those processes, its work, which is sent once since it may hold a whole cohort."""


def _start(parent: int, work: list[bytes]) -> None:
    end_with(parent)
    gc.set_threshold(100_000)  # Loading the work imports its libraries, which make many objects and no garbage.
    _work.append(pickle.loads(work.pop()))
    gc.freeze()


def _do(number: int) -> Any:
    return _work[0](number)


def end_with(parent: int) -> None:
    """Make this process end when its parent has, however that happens."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    Thread(target=watch, daemon=True).start()
