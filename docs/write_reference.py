"""Writes flags.md, api.md and the type stub from the options and the docstrings: python docs/write_reference.py"""

import inspect
import re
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
FUNCTIONS = ("split", "tile", "audit", "score", "estimate_range", "export", "withhold")
RESULT_MEMBERS = ("manifest", "summary", "figures", "tables", "indices", "item_ids", "item_indices", "repeats")
PLAIN_TYPES = {
    r"(, )?optional|, default False": "",
    r"str \| PathLike\[str\]": "path",
    r"Sequence\[\w+\]": "list",
    r"Mapping\[.*?\]": "dict",
    r" \| ": " or ",
}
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
API_OPENING = """\
# Python API

<!-- Written by docs/write_reference.py from the docstrings. Edit those, not this page. -->

Each function takes its command's inputs as arguments and its [flags](flags.md) as keywords, with `_` for `-`.
A keyword is described under the first function that takes it; `help(geomoat.tile)` shows all of one function's.
`extend=` and `manifest=` also take an earlier `Result`. Printing one shows its verdict.

What a command prints while it works goes to the logger `geomoat`: what was inferred at `INFO`, each step at `DEBUG`.
`InputError` (exit status 2, also a `ValueError`) and `InfeasibleError` (3) derive from `GeomoatError`.
"""


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |\n"


def table(*header: str) -> str:
    return "\n" + row(*header) + "|---" * len(header) + "|\n"


def option_row(name: str, option: Option) -> str:
    usage = ("-o, " if name == "output_dir" else "") + f"{as_flag(name)} {option.placeholder}".strip()
    default = f"`{option.default}`" if option.default else ""
    return row(f"`{usage}`" + " …" * option.repeats, spell(option.help, as_flag), default, commands_of(name, option))


def commands_of(name: str, option: Option) -> str:
    takers = [
        key for key, each in COMMANDS.items() if name in each.options and each.options[name].topic == option.topic
    ]
    others = [key for key in COMMANDS if key not in takers]
    return (
        ", ".join(takers) if len(takers) <= len(others) + 2 else " but ".join(filter(None, ("all", ", ".join(others))))
    )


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


def sections(documented: object) -> dict[str, str]:
    """The parts of a NumPy-style docstring by their titles. The opening has none."""
    parts = ["", *re.split(r"^(\w+)\n-+\n", inspect.getdoc(documented) or "", flags=re.MULTILINE)]
    return {title: text.strip() for title, text in zip(parts[::2], parts[1::2], strict=True)}


def entries(section: str) -> list[tuple[str, str]]:
    """Each unindented line, with the indented text below it."""
    found = re.findall(r"^(\S.*)\n?((?: .*\n?)*)", section, re.MULTILINE)
    return [(head, " ".join(body.split())) for head, body in found]


def plain_type(kind: str) -> str:
    for written, plain in PLAIN_TYPES.items():
        kind = re.sub(written, plain, kind)
    return kind


def call_of(name: str, function: object) -> str:
    """The signature without its types, and without the keywords, which the table has."""
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    own = [str(each.replace(annotation=each.empty)) for each in parameters if each.kind != each.KEYWORD_ONLY]
    return f"`{name}({', '.join(own + ['**keywords'] * (len(own) < len(parameters)))})`"


def function_section(name: str, function: object, described: dict[tuple[str, str], str]) -> str:
    """`described` has the function under which each parameter was first described, and gains this one's."""
    parts, rows, shared = sections(function), "", defaultdict(list)
    for head, meaning in entries(parts["Parameters"]):
        keyword, _, kind = head.partition(" : ")
        first = described.setdefault((head, meaning), name)
        if first == name:
            rows += row(f"`{keyword}`", plain_type(kind), meaning)
        else:
            shared[first].append(f"`{keyword}`")
    text = f"{call_of(name, function)}\n\n{parts['']}\n"
    text += table("Parameter", "Type", "Meaning") + rows if rows else ""
    for first, keywords in shared.items():
        text += f"\nAs for [`{first}`](#{first.lower()}): {', '.join(keywords)}.\n"
    for kind, meaning in entries(parts.get("Returns", "")):
        text += f"\nReturns: `{kind}`. {meaning}".rstrip() + "\n"
    return text


def api_page() -> str:
    text, described = API_OPENING, {}
    for name in (*FUNCTIONS, "SpatialKFold", "optimize_split"):
        member = getattr(geomoat, name)
        text += f"\n## {name}\n\n"
        if inspect.isclass(member):
            text, member = text + sections(member)[""] + "\n\n", member.__init__
        text += function_section(name, member, described)
    text += f"\n## Result\n\n{sections(geomoat.Result)['']}\n" + table("Attribute", "Meaning")
    for name in RESULT_MEMBERS:
        text += row(f"`{name}`", " ".join(sections(getattr(geomoat.Result, name))[""].split()))
    for name in ("plot", "write"):
        text += f"\n### {name}\n\n" + function_section(name, getattr(geomoat.Result, name), described)
    return text


def declaration(function: object) -> str:
    signature = str(inspect.signature(function)).replace("geomoat.workflows.result.", "")
    return f"def {function.__name__}{signature}:\n" + indent(f'"""{function.__doc__}\n"""\n', "    ")


def stub() -> str:
    functions = [getattr(geomoat, name) for name in FUNCTIONS]
    splitter = "class SpatialKFold(cross_validation.SpatialKFold):\n" + indent(
        declaration(geomoat.SpatialKFold.__init__), "    "
    )
    text = STUB_OPENING + "\n".join([*map(declaration, functions), splitter])
    formatter = [sys.executable, "-m", "ruff", "format", "--stdin-filename", "__init__.pyi"]
    return subprocess.run(formatter, input=text, capture_output=True, check=True, cwd=ROOT, encoding="utf-8").stdout


FILES = {ROOT / "docs/flags.md": flags_page, ROOT / "docs/api.md": api_page, ROOT / "src/geomoat/__init__.pyi": stub}

if __name__ == "__main__":
    for path, contents in FILES.items():
        path.write_text(contents(), encoding="utf-8")
