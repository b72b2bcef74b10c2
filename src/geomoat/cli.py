"""The `geomoat` command: flags in, a summary and an exit status out."""

import argparse
import gc
import io
import json
import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, NoReturn

from geomoat.errors import GeomoatError, UnclearInputError
from geomoat.settings import Settings
from geomoat.settings.options import as_words, flag
from geomoat.settings.withhold import WithholdSettings
from geomoat.version import __version__


class Command(NamedTuple):
    help: str
    inputs: str | None
    """How many inputs it takes, as argparse says it."""
    folder: str | None
    """Where it writes unless told otherwise."""
    settings: type[Settings] = Settings


COMMANDS = {
    "split": Command("make a split (default: 80/10/10 as train, val and test)", "+", "splits"),
    "withhold": Command("keep a representative part of a catalogue from training", "*", "splits", WithholdSettings),
    "audit": Command("measure the leaks and balance of a split made elsewhere; --repair mends it", "+", "audit"),
    "range": Command("estimate the autocorrelation range", "+", None),
    "export": Command("write the files of a saved manifest again, or in another format", "+", "export"),
    "hot": Command("split, package and catalogue a build of HOT's hot-oam-dataset", None, None),
    "demo": Command("generate a city, audit a random split of it, then split it properly", None, "geomoat-demo"),
}


def parser_for(name: str) -> argparse.ArgumentParser:
    command = COMMANDS[name]
    parser = argparse.ArgumentParser(
        f"geomoat {name}",
        f"%(prog)s {'INPUT... ' if command.inputs else ''}[options]",
        command.help,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    if command.inputs:
        parser.add_argument("inputs", nargs=command.inputs, metavar="INPUT", help="files or folders")
    topics: dict[str, Any] = {}
    for key, option in command.settings.options(name).items():
        if option.topic not in topics:
            topics[option.topic] = parser.add_argument_group(option.topic)
        default = command.folder if key == "output_dir" else option.default
        how = {"action": "append" if option.repeats else "store", "metavar": option.placeholder}
        topics[option.topic].add_argument(
            *(["-o"] if key == "output_dir" else []),
            flag(key),
            help=(option.help + (f" (default: {default})" if default else "")).replace("%", "%%"),
            **(how if option.placeholder else {"action": "store_true"}),
        )
    return parser


def chosen_command(arguments: Sequence[str]) -> str:
    listing = "\n".join(f"  {name:<10}{command.help}" for name, command in COMMANDS.items())
    parser = argparse.ArgumentParser(
        "geomoat",
        description="Splits that are apart on the ground, balanced in classes and checked.",
        epilog=f"commands:\n{listing}\n\nRun 'geomoat COMMAND --help' for a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND")
    parser.add_argument("--version", action="version", version=__version__)
    return str(parser.parse_args(arguments[:1] or ["--help"]).command)


def command_line(arguments: Sequence[str], options: Mapping[str, object]) -> str:
    """The user's command with these options added, ready to paste."""
    return shlex.join(["geomoat", *arguments, *as_words(options)])


def execute(name: str, given: dict[str, Any]) -> int:
    from geomoat import terminal

    command, inputs = COMMANDS[name], given.pop("inputs", [])
    settings = command.settings.parse(name, given)
    folder = settings.output_dir or (Path(command.folder) if command.folder else None)
    with terminal.showing_progress():
        result = import_module(f"geomoat.commands.{name}").run(inputs, settings.changed(output_dir=folder))
    if settings.json:
        print(json.dumps(result.figures, indent=2))
    terminal.summarise(result.outcome, folder, sys.stderr if settings.json else sys.stdout)
    return int(result.outcome.exit_status)


def main(arguments: Sequence[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # standard error already escapes what the console cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    name = chosen_command(arguments)
    given = vars(parser_for(name).parse_intermixed_args(arguments[1:]))
    try:
        return execute(name, given)
    except UnclearInputError as error:
        commands = "\nor:\n".join(f"  {command_line(arguments, choice)}" for choice in error.choices)
        return fail(f"{error.cause}\nRun:\n{commands}", error.exit_status)
    except GeomoatError as error:
        return fail(str(error), error.exit_status)
    except OSError as error:
        return fail(str(error), GeomoatError.exit_status)
    except KeyboardInterrupt:
        return fail("Interrupted.", 130)


def fail(message: str, status: int) -> int:
    print(f"geomoat: {message}", file=sys.stderr)
    return status


class WithoutPandas:
    """PyArrow and pyogrio import pandas wherever it is installed, which takes longer than a small split does."""

    @staticmethod
    def find_spec(name: str, *_: object, **__: object) -> None:
        if name in ("pandas", "geopandas"):
            raise ModuleNotFoundError(f"the geomoat command does not use {name}", name=name)


def launch() -> NoReturn:
    """The command in a process of its own, which it may set up for a short life."""
    sys.meta_path.insert(0, WithoutPandas)
    # Idle BLAS threads spin on the cores that the search needs, and no product here is large enough to use them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Searching the libraries' objects for garbage, while they load and again on exit, takes a third of a small run.
    gc.set_threshold(200_000)
    status = main(sys.argv[1:])
    gc.freeze()
    sys.exit(status)
