"""One call in a process of its own: python -m benchmarks.speed.child MODULE.FUNCTION ARGUMENTS...

Each of ARGUMENTS is the JSON list for one call. The quickest is reported, but never the first of several, which
loads libraries and kernels.
"""

import json
import sys
import time
from importlib import import_module
from pathlib import Path

started = [0.0, 0.0]


def start_clock():
    """A job calls this to leave out what it has done so far."""
    started[:] = time.perf_counter(), time.process_time()


def timed(job, source, destination, options):
    start_clock()
    answer = job(source and Path(source), Path(destination), **options)
    wall, cpu = time.perf_counter() - started[0], time.process_time() - started[1]
    return {"wall": wall, "cpu": cpu, "answer": answer if isinstance(answer, dict) else {}}


def main(name, *calls):
    module, function = name.split(".")
    job = getattr(import_module(f"{__package__}.{module}"), function)
    first, *others = (timed(job, *json.loads(call)) for call in calls)
    print(json.dumps(min(others, key=lambda run: run["wall"], default=first)))


if __name__ == "__main__":
    import_module(__spec__.name).main(*sys.argv[1:])  # the module that jobs import, so that they share its clock
