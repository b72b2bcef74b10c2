"""Where independent pieces of work run: on this machine's threads, or on a cluster."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import TypeVar

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")

_this_thread = threading.local()


def on_threads(work: Callable[[Piece], Answer], pieces: Iterable[Piece]) -> list[Answer]:
    """Each piece's answer, in order. Ctrl-C waits for the pieces that have begun, or for their next checkpoint."""
    if hasattr(_this_thread, "abandoned"):  # the cores are already taken
        return [work(piece) for piece in pieces]
    abandoned = threading.Event()
    pool = ThreadPoolExecutor(os.cpu_count(), initializer=lambda: setattr(_this_thread, "abandoned", abandoned))
    try:
        return list(pool.map(work, pieces))
    finally:
        abandoned.set()
        pool.shutdown(cancel_futures=True)


def checkpoint() -> None:
    """End a long piece of work here if nobody waits for it any more."""
    if hasattr(_this_thread, "abandoned") and _this_thread.abandoned.is_set():
        raise CancelledError
