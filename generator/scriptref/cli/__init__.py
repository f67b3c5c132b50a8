"""Argument parsing and printing. Each command is a module with `add_arguments` and `run`."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Sequence

from scriptref.cli.terminal import warn
from scriptref.errors import InputError

COMMANDS = {
    "build": "build the reference site",
    "catalog": "write supported-ops.json",
    "show": "describe one API or operator",
    "audit": "search for differences between eager and scripted results",
    "check": "judge saved models against a target or a release",
    "ops": "list the operators of saved models",
    "diff": "list what changed between two releases or catalogs",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command. Returns 0 if all is well, 1 for a finding, 2 for bad usage or input."""
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="scriptref", description="What TorchScript can and can't do.")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        # Importing only the chosen command keeps `show` quick.
        if name in argv[:1]:
            module = importlib.import_module(f"{__name__}.{name}")
            module.add_arguments(command)
            command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        status: int = arguments.run(arguments)
        sys.stdout.flush()
    except InputError as error:
        warn(f"scriptref: error: {error}")
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader has gone, as `head` does. Python would complain when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    return status
