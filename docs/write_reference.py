"""Writes flags.md and the package's type stub from the definitions of the options: python docs/write_reference.py"""

import inspect
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from textwrap import indent

import geomoat
from geomoat.model.diagnostics import as_flag, spell
from geomoat.model.options import Option
from geomoat.workflows.commands import COMMANDS

ROOT = Path(__file__).parents[1]
STUB_OPENING = """\
# Written by docs/write_reference.py, so that editors can complete the keywords. Edit the options, not this file.
import collections.abc
import os
import re
from typing import Any

from geomoat import cross_validation
from geomoat.api import optimize_split as optimize_split
from geomoat.model.errors import GeomoatError as GeomoatError
from geomoat.model.errors import InfeasibleError as InfeasibleError
from geomoat.model.errors import InputError as InputError
from geomoat.version import __version__ as __version__
from geomoat.workflows.result import Result as Result

"""
OPENING = """\
# Commands and flags

<!-- Written by docs/write_reference.py from the definitions of the options. Edit those, not this page. -->

`geomoat COMMAND --help` shows one command's part of this page.
"""
CONVENTIONS = """
| Exit status | Meaning |
|---|---|
| 0 | Done. Anything that was asked for and not met leads the summary. |
| 1 | The audit found a leak |
| 2 | Bad input or usage |
| 3 | The request cannot be met |
| 4 | The audit could check nothing but ids, and `--independent` was not given |

Progress goes to standard error, and with `--json` so does the summary.

A flag is also a [Python keyword](api.md) and a key of a `--config` file, with `_` for `-`. Flags override the file.
One that is marked with … can be repeated, and takes a list there:

```yaml
counts: n_*
buffer: 900m
group: [flight, site]
```
"""


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def table(*header: str) -> str:
    return "\n" + row(*header) + "|---" * len(header) + "|\n"


def option_row(name: str, option: Option) -> str:
    usage = ("-o, " if name == "output_dir" else "") + f"{as_flag(name)} {option.placeholder}".strip()
    default = f"`{option.default}`" if option.default else ""
    commands = ", ".join(
        command.name
        for command in COMMANDS.values()
        if name in command.options and command.options[name].topic == option.topic
    )
    return row(f"`{usage}`" + " …" * option.repeats, spell(option.help, as_flag), default, commands)


def flags_page() -> str:
    text, topics = OPENING + table("Command", "Does", "Default folder"), defaultdict(dict)
    for name, command in COMMANDS.items():
        text += row(f"`{name}`", command.help, f"`{command.folder}`" if command.folder else "")
        for key, option in command.options.items():
            topics[option.topic.title].setdefault(key, option_row(key, option))
    text += CONVENTIONS
    for topic, rows in topics.items():
        text += f"\n## {topic}\n" + table("Flag", "Meaning", "Default", "Commands") + "".join(rows.values())
    return text


def declaration(function: object) -> str:
    signature = str(inspect.signature(function)).replace("geomoat.workflows.result.", "")
    return f"def {function.__name__}{signature}:\n" + indent(f'"""{function.__doc__}\n"""\n', "    ")


def stub() -> str:
    names = ("split", "tile", "audit", "score", "estimate_range", "export", "withhold")
    functions = [getattr(geomoat, name) for name in names]
    splitter = "class SpatialKFold(cross_validation.SpatialKFold):\n" + indent(
        declaration(geomoat.SpatialKFold.__init__), "    "
    )
    text = STUB_OPENING + "\n".join([*map(declaration, functions), splitter])
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", "__init__.pyi"]
    return subprocess.run(formatter, input=text, capture_output=True, check=True, cwd=ROOT, encoding="utf-8").stdout


FILES = {ROOT / "docs/flags.md": flags_page, ROOT / "src/geomoat/__init__.pyi": stub}

if __name__ == "__main__":
    for path, contents in FILES.items():
        path.write_text(contents(), encoding="utf-8")
