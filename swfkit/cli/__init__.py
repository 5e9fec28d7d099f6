"""The `swfkit` command.

A command imports what is slow only when it runs, so that help and completion stay quick. Text from a
history is printed only through `printable`. Commands hold no logic that Python callers would want.
"""

import io
import sys

import typer

from swfkit.cli import (
    dev,
    listing,
    messages,
    reading,
    registering,
    replay,
    schedule,
    starting,
    steering,
    ui,
    worker,
)
from swfkit.cli.exits import Commands

cli = typer.Typer(
    name="swfkit",
    cls=Commands,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,  # Importing rich for help would double the time that it takes.
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)


@cli.callback()
def _options() -> None:
    """Run, inspect and steer workflows on Amazon SWF. AWS settings are the standard ones."""


for _command in (
    dev.dev,
    worker.worker,
    ui.ui,
    starting.start,
    starting.result,
    listing.list_runs,
    reading.describe,
    reading.history,
    replay.stack,
    replay.replay,
    messages.state,
    messages.signal,
    messages.request,
    steering.cancel,
    steering.terminate,
    steering.resume,
    listing.backlog,
    registering.register,
    registering.deprecate,
    registering.undeprecate,
):
    cli.command("list" if _command is listing.list_runs else None)(_command)
cli.add_typer(schedule.schedule, name="schedule")


def main() -> None:
    """Run the command line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # A history may hold any character.
    cli(prog_name="swfkit")
