"""The `swfkit` command.

A command imports what is slow only when it runs, so that help and completion stay quick. Text from a
history is printed only through `printable`. Commands hold no logic that Python callers would want.
"""

import typer

from swfkit.cli.exits import Commands

cli = typer.Typer(
    name="swfkit",
    cls=Commands,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


@cli.callback()
def _options() -> None:
    """Run, inspect and steer workflows on Amazon SWF. AWS settings are the standard ones."""


def main() -> None:
    """Run the command line."""
    cli(prog_name="swfkit")
