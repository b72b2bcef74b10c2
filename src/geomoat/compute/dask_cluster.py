"""The connection to a Dask cluster. Dask itself runs a task again when its worker dies."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from types import ModuleType
from typing import Any, TypeVar
from uuid import uuid4

from geomoat.model.diagnostics import option, tell
from geomoat.model.errors import GeomoatError, InputError, import_extra
from geomoat.version import __version__

Answer = TypeVar("Answer")

CONNECT_SECONDS = 5


@dataclass(frozen=True)
class DaskCluster:
    client: Any

    def answers(
        self, name: str, tasks: Iterable[Callable[[], Answer]], checkpoint: Callable[[], None]
    ) -> Iterator[Answer]:
        """Each task's result, in order. A task holds its data, so no more are submitted than keep workers busy."""
        pending: deque[Any] = deque()
        most = 4 * max(2, sum(self.client.nthreads().values()))
        for task in tasks:
            pending.append(self.client.submit(task, key=f"{name}-{uuid4().hex}"))
            if len(pending) >= most:
                yield self._answer(pending.popleft(), checkpoint)
        while pending:
            yield self._answer(pending.popleft(), checkpoint)

    def _answer(self, future: Any, checkpoint: Callable[[], None]) -> Any:
        from distributed import KilledWorker

        try:
            while not future.done():
                checkpoint()
                with suppress(TimeoutError):
                    future.exception(timeout=0.5)
            return future.result()
        except KilledWorker as error:
            raise GeomoatError(
                "Each worker that took one piece of the work died. Give the workers more memory, or use smaller shards."
            ) from error
        except (InputError, FileNotFoundError) as error:
            if not isinstance(missing := error.__cause__ or error, FileNotFoundError):
                raise
            raise InputError(
                f"On a worker: {missing}. Every worker needs the input and the output folder at this machine's paths."
            ) from error


@contextmanager
def connected(address: str) -> Iterator[DaskCluster]:
    """A connection to the scheduler at this address, once it and its workers are seen to have this geomoat."""
    distributed, dask = import_extra("distributed", "dask"), import_extra("dask", "dask")
    try:
        _probe_scheduler(distributed, address)
        client = distributed.Client(address, set_as_default=False, name="geomoat")
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({str(error) or f'waited {CONNECT_SECONDS} s'}). "
            f"Give the address that 'dask scheduler' printed, as in {option('scheduler', 'tcp://HOST:8786')}."
        ) from error
    # Data goes inside the tasks, where it outlives a worker. Dask would advise scattering it, where it does not.
    with _without_tracebacks(), client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        _refuse_other_versions(client, address)
        count = len(client.nthreads())
        tell(f"Workers at {address}: {count}." if count else f"Waiting for a worker. Start one: dask worker {address}")
        try:
            yield DaskCluster(client)
        except Exception as error:
            if client.status == "running" and not isinstance(error, CancelledError):
                raise
            raise GeomoatError(f"The scheduler at {address} gave up the work. See its log, and run again.") from error


@contextmanager
def _without_tracebacks() -> Iterator[None]:
    """Hide the traceback that the client logs when its scheduler has gone."""
    logger = logging.getLogger("distributed.client")
    logger.addFilter(is_plain := lambda record: not record.exc_info)
    try:
        yield
    finally:
        logger.removeFilter(is_plain)


def _probe_scheduler(distributed: ModuleType, address: str) -> None:
    """Raise unless a scheduler answers in time. A client would wait for ever on a silent port, like the dashboard's."""
    import asyncio

    security = distributed.Security().get_connection_args("client")

    async def probe() -> None:
        async with distributed.rpc(address, connection_args=security) as peer:
            if (kind := (await peer.identity())["type"]) != "Scheduler":
                raise ValueError(f"it is a {kind.lower()}")

    with ThreadPoolExecutor(1) as thread:  # in a notebook, this thread has an event loop already
        thread.submit(asyncio.run, asyncio.wait_for(probe(), CONNECT_SECONDS)).result()


def _refuse_other_versions(client: Any, address: str) -> None:
    versions = client.get_versions(packages=["geomoat"])
    for name, found in {address: versions["scheduler"], **versions["workers"]}.items():
        if (version := found["packages"]["geomoat"]) != __version__:
            has = f"has geomoat {version}" if version else "lacks geomoat"
            raise InputError(f"{name} {has}. Install geomoat {__version__} for the scheduler and every worker.")
