"""The `geomoat` command: flags in, a summary and an exit status out."""

import argparse
import gc
import io
import json
import shlex
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from geomoat import workflows
from geomoat.cli import process
from geomoat.model.diagnostics import as_flag, spell
from geomoat.model.errors import GeomoatError, UnclearInputError
from geomoat.model.options import Command, Topic, as_words
from geomoat.model.stages import OutputOptions
from geomoat.version import __version__
from geomoat.workflows.commands import COMMANDS, method_help, request_for

HOW_TO_BEGIN = "New here? Run 'geomoat demo'. For options, run 'geomoat COMMAND --help'."


def parser_for(command: Command) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        f"geomoat {command.name}",
        f"%(prog)s {'INPUT... ' if command.inputs else ''}[options]",
        command.help,
        argument_default=argparse.SUPPRESS,
        allow_abbrev=False,
    )
    if command.inputs:
        parser.add_argument("inputs", nargs=command.inputs, metavar="INPUT", help="files or folders")
    topics: dict[Topic, Any] = {}
    for key, option in command.options.items():
        if option.topic not in topics:
            topics[option.topic] = parser.add_argument_group(option.topic.title)
        default = command.folder if key == "output_dir" else option.default
        meaning = method_help(command.methods) if key == "method" else spell(option.help, as_flag)
        how = {"action": "append" if option.repeats else "store", "metavar": option.placeholder}
        topics[option.topic].add_argument(
            *(["-o"] if key == "output_dir" else []),
            as_flag(key),
            help=(meaning + (f" (default: {default})" if default else "")).replace("%", "%%"),
            **(how if option.placeholder else {"action": "store_true"}),
        )
    return parser


def chosen_command(arguments: Sequence[str]) -> Command:
    listing = "\n".join(f"  {name:<10}{command.help}" for name, command in COMMANDS.items())
    parser = argparse.ArgumentParser(
        "geomoat",
        description="Splits that are apart on the ground, balanced in classes and checked.",
        epilog=f"commands:\n{listing}\n\n{HOW_TO_BEGIN}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("command", choices=COMMANDS, metavar="COMMAND", help="one of those below")
    parser.add_argument("--version", action="version", version=__version__)
    return COMMANDS[parser.parse_args(arguments[:1] or ["--help"]).command]


def command_line(arguments: Sequence[str], options: Mapping[str, object]) -> str:
    """The user's command with these options added, ready to paste."""
    return shlex.join(["geomoat", *arguments, *as_words(options)])


def execute(command: Command, given: dict[str, Any]) -> int:
    from geomoat.cli import progress, terminal

    inputs = given.pop("inputs", [])
    request = request_for(command, given)
    output = request.options(OutputOptions)
    folder = output.output_dir or (Path(command.folder) if command.folder else None)
    with progress.showing_progress(command.spell_option, request.given):
        result = workflows.run(inputs, request.changed(output_dir=folder))
    if output.json:
        print(json.dumps(result.figures, indent=2))
    terminal.summarise(result.outcome, command.spell_option, folder, sys.stderr if output.json else sys.stdout)
    return result.outcome.exit_status


def main(arguments: Sequence[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):  # standard error already escapes what the console cannot show
        sys.stdout.reconfigure(errors="backslashreplace")
    command = chosen_command(arguments)
    given = vars(parser_for(command).parse_intermixed_args(arguments[1:]))
    try:
        return execute(command, given)
    except UnclearInputError as error:
        commands = "\nor:\n".join(f"  {command_line(arguments, choice)}" for choice in error.choices)
        return fail(f"{spell(error.cause, command.spell_option)}\nRun:\n{commands}", error.exit_status)
    except GeomoatError as error:
        return fail(error.sentence(command.spell_option), error.exit_status)
    except OSError as error:
        return fail(str(error), GeomoatError.exit_status)
    except KeyboardInterrupt:
        return fail("Interrupted.", 130)


def fail(message: str, status: int) -> int:
    from geomoat.cli import terminal

    terminal.say(terminal.console_on(sys.stderr), f"geomoat: {message}")
    return status


def launch() -> NoReturn:
    """The command in a process of its own."""
    process.prepare_for_a_short_life()
    status = main(sys.argv[1:])
    gc.freeze()  # nothing need be searched for garbage on exit
    sys.exit(status)
