"""Preloaded by the test's workers. Each notes the tasks that it ends, and dies where a file tells it to."""

import os
import signal
from pathlib import Path

from distributed import WorkerPlugin


class Witness(WorkerPlugin):
    def transition(self, key, start, finish, **_):
        if (start, finish) != ("executing", "memory"):
            return
        name = key.rpartition("-")[0]
        with Path("tasks.txt").open("a") as log:
            print(name, os.getpid(), file=log)
        try:
            Path(f"die-after-{name}").unlink()
        except FileNotFoundError:
            return
        os.kill(os.getpid(), signal.SIGKILL)  # before the scheduler hears that the task is done


async def dask_setup(worker):
    await worker.plugin_add(Witness(), name="witness")
