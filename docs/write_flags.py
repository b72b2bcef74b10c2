"""Writes flags.md from the definitions in geomoat.settings: python docs/write_flags.py"""

from collections import defaultdict
from pathlib import Path

from geomoat.cli import COMMANDS
from geomoat.settings.options import Option, flag

OPENING = """\
# Commands and flags

<!-- Written by docs/write_flags.py from src/geomoat/settings. Edit those, not this page. -->

`geomoat COMMAND --help` shows one command's part of this page.
"""
CONVENTIONS = """
| Exit status | Meaning |
|---|---|
| 0 | Done. Anything that was asked for and not met leads the summary. |
| 1 | The audit found a leak |
| 2 | Bad input or usage |
| 3 | The request cannot be met |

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
    usage = ("-o, " if name == "output_dir" else "") + f"{flag(name)} {option.placeholder}".strip()
    default = f"`{option.default}`" if option.default else ""
    return row(f"`{usage}`" + " …" * option.repeats, option.help, default, ", ".join(option.commands))


def page() -> str:
    text, topics = OPENING + table("Command", "Does", "Default folder"), defaultdict(dict)
    for name, command in COMMANDS.items():
        text += row(f"`{name}`", command.help, f"`{command.folder}`" if command.folder else "")
        for key, option in command.settings.options(name).items():
            topics[option.topic].setdefault(key, option_row(key, option))
    text += CONVENTIONS
    for topic, rows in topics.items():
        text += f"\n## {topic}\n" + table("Flag", "Meaning", "Default", "Commands") + "".join(rows.values())
    return text


if __name__ == "__main__":
    Path(__file__).with_name("flags.md").write_text(page(), encoding="utf-8")
