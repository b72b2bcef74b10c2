"""Where independent pieces of work run: on this machine's threads, or on a Dask cluster."""

import os
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import TypeVar

from geomoat.compute.dask_cluster import DaskCluster, connected

PIECES_A_CORE = 8

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")


class _ThreadState(threading.local):
    abandoned: threading.Event | None = None
    """Set once nobody waits for the work. None except in a thread that does a piece of it."""
    cluster: DaskCluster | None = None


_this_thread = _ThreadState()


def on_threads(work: Callable[[Piece], Answer], pieces: Iterable[Piece]) -> list[Answer]:
    """Each piece's answer, in order. Ctrl-C waits for the pieces that have begun, or for their next checkpoint."""
    pieces = list(pieces)
    if _this_thread.abandoned or len(pieces) < 2:  # the cores are already taken, or the one piece may have them
        return [work(piece) for piece in pieces]
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(os.cpu_count(), initializer=_init_thread, initargs=(abandoned, _this_thread.cluster))
    try:
        return list(pool.map(work, pieces))
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def on_workers(work: Callable[[Piece], Answer], pieces: Iterable[Piece]) -> list[Answer]:
    """As `on_threads`, but on the cluster if there is one. Then all of it is pickled, and a piece may be done twice."""
    return list(streamed(work, pieces, remote=True)) if has_scheduler() else on_threads(work, pieces)


def streamed(work: Callable[[Piece], Answer], pieces: Iterable[Piece], *, remote: bool) -> Iterator[Answer]:
    """Each piece's answer, in order, with only a few pieces and answers held at a time. `remote` allows the cluster."""
    if remote and _this_thread.cluster is not None:
        tasks = (partial(_as_worker, work, piece) for piece in pieces)
        yield from _this_thread.cluster.answers(getattr(work, "func", work).__name__.strip("_"), tasks, checkpoint)
        return
    rest = iter(pieces)
    while some := list(islice(rest, PIECES_A_CORE * (os.cpu_count() or 1))):
        yield from on_threads(work, some)


def on_all_workers(work: Callable[[Piece], Answer], pieces: Iterable[Piece]) -> Generator[Answer, None, None]:
    """As `streamed`, for large pieces: one is held for each core, and all cores work even if a piece asks for this."""
    if has_scheduler():
        yield from streamed(work, pieces, remote=True)
        return
    abandoned, cores, rest = threading.Event(), os.cpu_count() or 1, iter(pieces)
    pool = ThreadPoolExecutor(cores, initializer=_init_thread, initargs=(abandoned, None))
    try:
        pending: deque[Future[Answer]] = deque(pool.submit(work, piece) for piece in islice(rest, cores + 1))
        while pending:
            while not wait([pending[0]], timeout=0.5).done:
                checkpoint()
            pending.extend(pool.submit(work, piece) for piece in islice(rest, 1))
            yield pending.popleft().result()
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def has_scheduler() -> bool:
    return _this_thread.cluster is not None


@contextmanager
def using_scheduler(scheduler: str | None) -> Iterator[None]:
    """Within the block, `on_workers` uses the Dask cluster at this address, if one is given."""
    if scheduler is None or has_scheduler():
        yield
        return
    with connected(scheduler) as _this_thread.cluster:
        try:
            yield
        finally:
            _this_thread.cluster = None


def checkpoint() -> None:
    """End a long piece of work here if nobody waits for it any more."""
    if _this_thread.abandoned and _this_thread.abandoned.is_set():
        raise CancelledError


def _init_thread(abandoned: threading.Event, cluster: DaskCluster | None) -> None:
    _this_thread.abandoned, _this_thread.cluster = abandoned, cluster


def _as_worker(work: Callable[[Piece], Answer], piece: Piece) -> Answer:
    _init_thread(threading.Event(), None)  # Dask has a thread for each core already
    return work(piece)
