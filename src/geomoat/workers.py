"""Where independent pieces of work run: on this machine's threads, or on a cluster."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Piece = TypeVar("Piece")
Answer = TypeVar("Answer")


def on_threads(work: Callable[[Piece], Answer], pieces: Iterable[Piece]) -> list[Answer]:
    """Each piece's answer, in order. Keep pieces short: Ctrl-C waits for those that have begun."""
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        return list(pool.map(work, pieces))
    finally:
        pool.shutdown(cancel_futures=True)
