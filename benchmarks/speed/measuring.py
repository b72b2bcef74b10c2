"""Running jobs and taking their measure. A child's peak memory starts from its parent's, so this imports no library."""

import json
import os
import subprocess
import sys
import tempfile
import time
import zlib
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]
CACHE = Path(tempfile.gettempdir()) / "geomoat-benchmarks" / f"{zlib.crc32((HERE / 'inputs.py').read_bytes()):08x}"
WARM_UP_ITEMS = 10_000


class Measured(NamedTuple):
    wall: float
    cpu: float
    peak: int
    """Resident bytes."""
    answer: dict


class JobError(Exception):
    pass


def process(*arguments, statuses=(0,), environment=None):
    """Python with these arguments. The answer is the JSON object that its output ends with, if any."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        start = time.perf_counter()
        child = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            stdout=out,
            stderr=errors,
            cwd=ROOT,
            env=os.environ | (environment or {}),
        )
        _, status, usage = os.wait4(child.pid, 0)
        wall, child.returncode = time.perf_counter() - start, os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        if child.returncode not in statuses:
            raise JobError(f"exit {child.returncode}: {' '.join(errors.read().split())[-200:]}")
        _, found, rest = ("\n" + out.read()).rpartition("\n{")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return Measured(wall, usage.ru_utime + usage.ru_stime, peak, json.loads("{" + rest) if found else {})


def _child(function, *calls, environment=None):
    calls = (json.dumps(call, default=str) for call in calls)
    return process("-m", f"{__package__}.child", function, *calls, environment=environment)


def _quickest(runs):
    return min(runs, key=lambda measured: measured.wall)


def _own_cache(scratch):
    """A job starts with no features of images, and leaves none in the user's cache."""
    return {"GEOMOAT_CACHE": str(scratch / "cache")}


def generated(name, items):
    """The path of an input, which is made on first use. `name` is a function of `inputs`, then any extension."""
    folder = CACHE / f"{name}-{items}"
    if not folder.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        unfinished = Path(tempfile.mkdtemp(dir=CACHE))
        _child(f"inputs.{name.split('.')[0]}", [None, unfinished / name, {"items": items}])
        unfinished.rename(folder)
    return folder / name


def _beside(source, options):
    """An option's value that starts with ./ is a file beside the input."""
    return {key: source.parent / value if str(value).startswith("./") else value for key, value in options.items()}


class Call(NamedTuple):
    """A Python function, timed without its imports: it has run on a small input first. The memory is the process's."""

    function: str
    options: dict | None = None
    slow: bool = False
    most_items: float = float("inf")
    times: int = 1

    def run(self, case, items, scratch):
        sizes = [case.sizes.get("small", WARM_UP_ITEMS), *[min(items, self.most_items)] * self.times]
        sources = [generated(case.input, size) for size in sizes]
        calls = [(each, scratch / str(turn), _beside(each, self.options or {})) for turn, each in enumerate(sources)]
        whole = _child(self.function, *calls, environment=_own_cache(scratch))
        return whole._replace(**whole.answer)


class Command(NamedTuple):
    """The geomoat command, timed as a whole process."""

    name: str
    options: dict
    cold: bool = False
    """Whether it must compile its kernels first."""
    slow: bool = False
    times: int = 1
    """The quickest of so many runs counts. Later ones find the features of images in the cache."""

    def run(self, case, items, scratch):
        source = case.input and generated(case.input, items)
        environment = _own_cache(scratch) | ({"NUMBA_CACHE_DIR": str(scratch / "kernels")} if self.cold else {})
        statuses = (0, 1) if self.name == "audit" else (0,)
        commands = (self._words(source, scratch / f"out{turn}") for turn in range(self.times))
        return _quickest(process(*words, statuses=statuses, environment=environment) for words in commands)

    def _words(self, source, folder):
        words = ["-m", "geomoat", self.name, "--json"] + ([] if self.name in ("hot", "demo") else [source])
        for key, value in ({"output_dir": folder} | _beside(source, self.options)).items():
            words += ["--" + key.replace("_", "-")] + ([] if value is True else [value])
        return words


class Script(NamedTuple):
    """A file of this folder, given the input and a file to write, and timed as a whole process."""

    file: str
    slow: bool = False
    times: int = 1

    def run(self, case, items, scratch):
        source = generated(case.input, items)
        return _quickest(process(HERE / self.file, source, scratch / "out.csv") for _ in range(self.times))


class Startup(NamedTuple):
    """The quickest of several short runs of Python."""

    arguments: tuple
    slow: bool = False

    def run(self, *_):
        return _quickest(process(*self.arguments) for _ in range(7))
